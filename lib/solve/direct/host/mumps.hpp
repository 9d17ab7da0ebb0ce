#pragma once

#include <dmumps_c.h>
#include <zmumps_c.h>

#include <complex>
#include <vector>

#include "solve/direct/factors.hpp"

// One instance of sequential MUMPS. Nothing here uses a device.
namespace lacuna::detail {

/// Numbered from 1. A symmetric matrix has only its lower triangle.
struct MumpsPattern {
  MUMPS_INT size = 0;
  std::vector<MUMPS_INT> rows;
  std::vector<MUMPS_INT> cols;
  std::vector<MUMPS_INT> steps;  // Of each unknown. If it is empty, MUMPS matches the rows and orders them.
};

template <class T>
class Mumps {
 public:
  /// With any symmetry, the matrix must equal its transpose.
  Mumps(MumpsPattern pattern, Symmetry symmetry, bool replaces_pivots);
  Mumps(const Mumps&) = delete;
  Mumps& operator=(const Mumps&) = delete;
  ~Mumps();

  /// The first call analyses the pattern. False if it meets a pivot of 0. Throws std::bad_alloc.
  bool factor(std::vector<T> values, Pivoting pivoting);

  /// In place, for packed columns.
  void solve(T* columns, Index count, bool is_transposed);

  Index negative_pivots() const { return global_info(12); }
  Index factor_entries() const;
  double log_determinant() const;
  const char* version() const { return state_.version_number; }

 private:
  // These take the numbers of MUMPS's manual.
  MUMPS_INT& control(int number) { return state_.icntl[number - 1]; }
  double& threshold(int number) { return state_.cntl[number - 1]; }
  MUMPS_INT global_info(int number) const { return state_.infog[number - 1]; }

  /// Returns the status, which is negative for an error.
  int run(int job);

  MumpsPattern pattern_;
  bool replaces_pivots_;
  std::vector<T> values_;
  bool is_analysed_ = false;
  std::conditional_t<std::same_as<T, double>, DMUMPS_STRUC_C, ZMUMPS_STRUC_C> state_{};
};

}  // namespace lacuna::detail

#include "solve/direct/host/mumps.hpp"

#include <pthread.h>

#include <mutex>
#include <numbers>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

enum MumpsJob : std::int8_t {
  mumps_end = -2,
  mumps_start = -1,
  mumps_analyse = 1,
  mumps_factor,
  mumps_solve
};

/// All instances share Fortran's module variables. It is never destroyed, since static solvers may outlive
/// it.
std::mutex& mumps_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

// An interrupted factorisation runs on in the background, and a forked child would wait for it forever. This
// fails only without memory, when the library is loaded.
[[maybe_unused]] const int mumps_fork_handlers = pthread_atfork(
    [] { mumps_mutex().lock(); }, [] { mumps_mutex().unlock(); }, [] { mumps_mutex().unlock(); });

bool means_singular(int status) { return status == -6 || status == -10; }

/// Delayed pivots have outgrown the analysis's estimate.
bool means_small_workspace(int status) {
  return status == -8 || status == -9 || status == -14 || status == -17 || status == -20;
}

void require_mumps_success(int status, int detail) {
  if (status == -5 || status == -7 || status == -13 || means_small_workspace(status)) throw std::bad_alloc();
  if (status < 0) fail<Error>("solve: MUMPS failed with INFO(1) = ", status, " and INFO(2) = ", detail);
}

}  // namespace

template <class T>
Mumps<T>::Mumps(MumpsPattern pattern, Symmetry symmetry, bool replaces_pivots)
    : pattern_(std::move(pattern)), replaces_pivots_(replaces_pivots) {
  state_.sym = symmetry == Symmetry::none ? 0 : symmetry == Symmetry::definite ? 1 : 2;
  state_.par = 1;
  state_.comm_fortran = -987654;  // Its name for the whole world, which is this one process.
  const int status = run(mumps_start);
  require_mumps_success(status, global_info(2));
  for (const int stream : {1, 2, 3, 4}) control(stream) = 0;
  const bool has_order = !pattern_.steps.empty();
  control(6) =
      has_order || state_.sym == 1 || replaces_pivots ? 0 : 5;  // The matching with the largest product.
  control(7) = has_order ? 1 : 6;  // Ours, or minimum degree with dense rows set aside.
  control(8) = 0;   // Its own scaling would make the factors stable in other units than those of their check.
  control(33) = 1;  // It keeps the determinant.
  // A row that is all under the threshold gets a huge pivot, so that its unknown is 0. A row of zeros is
  // always set aside, since it would be delayed up to the root: bcsstk33 then takes 34 s to refuse, and
  // not 7.
  control(24) = replaces_pivots || state_.sym != 1 ? 1 : 0;
  threshold(3) = replaces_pivots ? -tiny_pivot : -std::numeric_limits<double>::min();
  threshold(5) = 1e20;
  state_.n = pattern_.size;
  state_.nnz = std::ssize(pattern_.rows);
  state_.irn = pattern_.rows.data();
  state_.jcn = pattern_.cols.data();
  state_.perm_in = pattern_.steps.data();
}

template <class T>
Mumps<T>::~Mumps() {
  run(mumps_end);
}

template <class T>
int Mumps<T>::run(int job) {
  const std::scoped_lock lock(mumps_mutex());
  state_.job = job;
  if constexpr (std::same_as<T, double>) {
    dmumps_c(&state_);
  } else {
    zmumps_c(&state_);
  }
  return global_info(1);
}

template <class T>
bool Mumps<T>::factor(std::vector<T> values, Pivoting pivoting) {
  constexpr int most_spare_percent = 1'000'000;
  values_ = std::move(values);
  state_.a = reinterpret_cast<decltype(state_.a)>(values_.data());
  // The least share of its column that a pivot may be. UMFPACK's symmetric strategy has the same for the
  // first.
  threshold(1) = pivoting == Pivoting::diagonal ? 0 : pivoting == Pivoting::threshold ? 1e-3 : 0.5;
  int status = is_analysed_ ? 0 : run(mumps_analyse);
  if (status >= 0) {
    is_analysed_ = true;
    while (means_small_workspace(status = run(mumps_factor)) && control(14) < most_spare_percent)
      control(14) = 3 * control(14) + 40;
  }
  if (means_singular(status)) return false;
  require_mumps_success(status, global_info(2));
  return replaces_pivots_ || global_info(28) == 0;
}

template <class T>
void Mumps<T>::solve(T* columns, Index count, bool is_transposed) {
  state_.rhs = reinterpret_cast<decltype(state_.rhs)>(columns);
  state_.nrhs = static_cast<MUMPS_INT>(count);
  state_.lrhs = state_.n;
  control(9) = is_transposed ? 0 : 1;
  const int status = run(mumps_solve);
  require_mumps_success(status, global_info(2));
}

template <class T>
Index Mumps<T>::factor_entries() const {
  const Index count = global_info(29);
  return count >= 0 ? count : -1'000'000 * count;
}

template <class T>
double Mumps<T>::log_determinant() const {
  const double imaginary = std::same_as<T, double> ? 0 : state_.rinfog[12];
  return std::log(std::hypot(state_.rinfog[11], imaginary)) + global_info(34) * std::numbers::ln2;
}

template class Mumps<double>;
template class Mumps<std::complex<double>>;

}  // namespace lacuna::detail

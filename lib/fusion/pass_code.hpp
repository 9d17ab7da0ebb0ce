#pragma once

#include "device/recording.hpp"
#include "kernels/sweep.hpp"
#include "run/bind.hpp"

// A recorded pass as a list of assignments between addresses, which is what fusion works on.
namespace lacuna::detail {

/// A vector, or one number.
struct Elements {
  char* first = nullptr;
  Index count = 0;
  Index stride = 0;
  DType dtype = DType::f64;
  bool is_scalar = false;  // Every thread of a pass uses it, not just one.

  bool operator==(const Elements&) const = default;
  bool overlaps(const Elements& other) const;
};

/// A vector of a pass, or a number if its stride is 0.
Elements vector_in(const Pass& pass, const Strided& array, DType dtype);

/// A value that only its own pass uses.
struct Intermediate {
  int number;

  bool operator==(const Intermediate&) const = default;
};

Complex<double> rounded(Complex<double> number, DType type);

using Place = std::variant<Elements, Intermediate, Complex<double>>;

struct Assignment {
  SweepAction action;
  Op op;
  DType type;
  Place result;
  std::vector<Place> operands;
  Reduction reduction = {};
};

/// A task that writes *value into a history, at the position *count. It runs only once it has been fused.
struct HistoryNote {
  void operator()() const;

  double* value;
  double* count;
  SweepHistory history;
};

struct PassCode {
  RecordedTask source;
  Index size = 1;
  bool is_scalar = false;
  DType type = DType::f64;  // It holds every element exactly.
  std::vector<Assignment> steps = {};
  int intermediates = 0;
  std::vector<Elements> reads = {};
  std::vector<Elements> writes = {};
  bool has_product = false;  // With a sparse matrix that isn't diagonal, as its first step.
  SweepHistory history = {};

  /// Null for a note.
  const BoundPass* pass() const { return source.task.target<BoundPass>(); }
};

/// Nothing for a task that isn't made of built-in functions on vectors and Scalars, and perhaps a sparse
/// product.
std::optional<PassCode> code_of(const RecordedTask& task);

/// Whether the elements are in one of the buffers.
bool lies_in(const Elements& elements, std::span<const Buffer* const> buffers);

}  // namespace lacuna::detail

#pragma once

#include <variant>

#include "device/device.hpp"
#include "kernels/element_products.hpp"

namespace lacuna::detail {

struct SparseState;
struct SymbolicResult;

/// A dense array in which one of the strides is 1.
struct BlasArray {
  void* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;
  Layout layout = Layout::col_major;
  bool conjugated = false;

  BlasArray transposed() const { return {data, cols, rows, stride, flipped(layout), conjugated}; }
};

struct VendorSparse {
  CsrView csr;
  const void* values = nullptr;
  bool transposed = false;
  bool conjugated = false;  // Only if transposed.
};

/// out = alpha * left * right + beta * out. A conjugated array has the other layout than `out`.
struct VendorProduct {
  DType dtype = DType::f64;
  std::complex<double> alpha;
  std::complex<double> beta;
  std::variant<BlasArray, VendorSparse> left;
  BlasArray right;
  BlasArray out;
};

/// out = weight * A * B, whose pattern `c` is known. The later members come from that pattern's
/// SymbolicResult.
struct SparseProduct {
  static constexpr int piece_span = 512;
  // A running sum of this many equal terms in single precision is off by about 1e-5.
  static constexpr int most_plain_terms = 1024;

  CsrView a;
  CsrView b;
  CsrView c;
  const void* a_values = nullptr;
  const void* b_values = nullptr;
  void* out = nullptr;
  DType dtype = DType::f64;
  Multiplier weight = {};
  const RowChunk* pieces = nullptr;
  Index piece_count = 0;
  Index longest_row = 0;
  bool has_short_rows = true;
  std::uint16_t* positions = nullptr;
  const Index* first_positions = nullptr;
  const std::uint8_t* short_positions = nullptr;
  std::int32_t* run_starts = nullptr;
  const Index* first_run_starts = nullptr;
};

/// Products that aren't part of a pass. Each call allocates what it needs, and returns the work as a task.
class ProductKernels {
 public:
  virtual ~ProductKernels() = default;

  virtual Task vendor_product(const VendorProduct& product) = 0;
  virtual Task sampled_product(const SampledProduct& product) = 0;

  /// Waits. `dtype` is for the message if the result doesn't fit.
  /// It gives up, with a null pattern, at a longer row than that. A GPU needs no wait of its own to see one.
  virtual SymbolicResult product_pattern_within(const CsrView& left, const CsrView& right, DType dtype,
                                                Index longest_left_row) = 0;
  SymbolicResult product_pattern(const CsrView& left, const CsrView& right, DType dtype);
  virtual Task product_values(const SparseProduct& product) = 0;

  /// Gives `out` its pattern and values at once.
  virtual void vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) = 0;
};

}  // namespace lacuna::detail

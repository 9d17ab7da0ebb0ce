#pragma once

#include <cstdlib>
#include <span>
#include <variant>

#include "core/block_jobs.hpp"
#include "core/device.hpp"
#include "core/element_products.hpp"
#include "lacuna/core/context.hpp"
#include "lacuna/eval/compiled_map.hpp"

namespace lacuna::detail {

struct CgScalars;
struct Derived;
struct Lookup;
struct SparseState;

inline bool runs_by_columns(const Strided& array) {
  return std::abs(array.row_stride) < std::abs(array.col_stride);
}

/// One sweep over a dense result, with the product that feeds each element, if any.
struct Pass {
  DType dtype = DType::f64;
  Extent extent;
  Sink sink;
  std::variant<std::monostate, Spmv, Spmm, BlockProduct> product;

  bool has_product() const { return !std::holds_alternative<std::monostate>(product); }
};

/// A built-in function, computed in `compute_type`, or a formula from the user's file.
struct MapFunction {
  Op op = Op::cast;
  DType compute_type = DType::f64;
  std::shared_ptr<const CompiledMap> compiled;
  std::vector<MapInput> inputs;
  Multiplier alpha;
};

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

/// out = weight * A * B, whose pattern `c` is known. The rest is from its Derived.
struct SparseProduct {
  static constexpr int piece_span = 512;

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
  std::uint16_t* places = nullptr;
  const Index* first_places = nullptr;
};

/// The state of CG between iterations. Without a diagonal preconditioner, z is r.
struct CgState {
  CsrView csr;
  const void* values;
  const void* diagonal;
  void* x;
  void* r;
  void* z;
  void* p;
  void* q;
  CgScalars* scalars;
};

/// The kernels of one kind of device. Each call allocates what it needs and returns the work as a task.
class Backend {
 public:
  explicit Backend(std::shared_ptr<Device> device) : device_(std::move(device)) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend();

  Device& device() const { return *device_; }

  virtual Task linear(const Pass& pass, const LinearTerms& terms) = 0;
  /// A pass whose only term is an array, plus weight * sparse.
  virtual Task plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                            const Lookup& sparse) = 0;
  virtual Task map(const Pass& pass, const MapFunction& function) = 0;
  virtual Task vendor_product(const VendorProduct& product) = 0;
  virtual Task sampled_product(const SampledProduct& product) = 0;

  /// Waits. `dtype` is for the message if the result doesn't fit.
  virtual Derived product_pattern(const CsrView& left, const CsrView& right, DType dtype) = 0;
  virtual Task product_values(const SparseProduct& product) = 0;

  /// Gives `out` its pattern and values at once.
  virtual void vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) = 0;

  /// Solves without keeping the factors. On a GPU the blocks must fit in registers.
  virtual Task solve_blocks(const BlockBatch& batch, const BlockMatrices& matrices,
                            const BlockSides& sides) = 0;
  virtual Task factor_blocks(const BlockBatch& batch, BlockMethod method, const BlockMatrices& matrices,
                             const BatchFactors& factors) = 0;
  virtual Task apply_factors(const BlockBatch& batch, const BatchFactors& factors,
                             const BlockSides& sides) = 0;

  /// One kernel that iterates until the status changes or the history is full, or nothing if that wouldn't
  /// pay.
  virtual Task whole_cg(const CgState& /*job*/, DType /*dtype*/) { return {}; }

  /// One kernel for the part of an iteration between the product and the new direction, or nothing.
  virtual Task cg_residual(const CgState& /*job*/, Index /*rows*/, DType /*dtype*/) { return {}; }

  /// One task for several that don't depend on each other.
  virtual Task side_by_side(std::vector<Task> tasks) = 0;

 private:
  std::shared_ptr<Device> device_;
};

Task in_sequence(std::vector<Task> tasks);

Backend& current_backend();
inline Device& current_device() { return current_backend().device(); }

/// With a GPU's description, the CPU runs that GPU's plans, which tests them on any machine.
Context cpu_context(DeviceInfo info);

/// Why no GPU can be used, or nothing if one can.
std::string cuda_problem();
std::shared_ptr<Backend> make_cuda_backend(int ordinal, CUstream_st* stream, Kernels kernels);

}  // namespace lacuna::detail

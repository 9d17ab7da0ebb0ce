#pragma once

#include <cstdlib>
#include <memory_resource>
#include <optional>
#include <variant>

#include "device/device.hpp"
#include "kernels/element_products.hpp"
#include "kernels/instructions.hpp"
#include "lacuna/kernels/compiled_map.hpp"

namespace lacuna::detail {

struct Lookup;
struct BoundInput;
struct ResidentLoop;
struct Sweep;
enum class BuiltinRing : std::uint8_t;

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

/// A formula from the user's file, or else a program whose values all fit `compute_type`.
struct MapFunction {
  std::shared_ptr<const CompiledMap> compiled = {};
  std::pmr::vector<MapInput> inputs;
  Instructions program = {};
  DType compute_type = DType::f64;
  int product_input = -1;  // The input that is replaced by alpha times the pass's product.
  Multiplier alpha = {};
  std::optional<BuiltinRing> ring = {};  // Of the pass's product. Only a GPU has kernels for that.
  std::shared_ptr<const std::vector<BoundInput>> computed = {};  // Only in a pass without a product.
  bool has_halves = false;  // Only in single precision, and without a product or a computed input.
};

/// The memory that a pass needs besides its operands. Most need none, and those of one queue share theirs.
struct Workspace {
  BufferPtr buffer;
  Scratch scratch;
};

/// Passes over dense results. Small statements consist of these, so they are launched from plain structs, and
/// not through a Task, which would allocate. Only workspace_for can fail for lack of resources.
class PassKernels {
 public:
  virtual ~PassKernels() = default;

  virtual Workspace workspace_for(const Pass& pass) = 0;

  virtual void linear(const Pass& pass, const LinearTerms& terms, const Workspace& workspace) = 0;
  virtual void map(const Pass& pass, const MapFunction& function, const Workspace& workspace) = 0;

  /// A pass whose only term is an array, plus weight * sparse.
  virtual void plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                            const Lookup& sparse) = 0;

  /// It needs the workspace of a pass with a reduction.
  virtual void sweep(const Sweep& program, const Workspace& workspace) = 0;

  /// The CPU has this only to test the programs that a GPU would get.
  virtual void resident(const ResidentLoop& program) = 0;
};

}  // namespace lacuna::detail

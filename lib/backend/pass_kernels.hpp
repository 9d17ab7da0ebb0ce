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
  std::shared_ptr<const CompiledMap> compiled;
  std::pmr::vector<MapInput> inputs;
  Instructions program = {};
  DType compute_type = DType::f64;
  int product_input = -1;  // The input that is replaced by alpha times the pass's product.
  Multiplier alpha = {};
  std::optional<BuiltinRing> ring = {};  // Of the pass's product. Only a GPU has kernels for that.
  std::shared_ptr<const std::vector<BoundInput>> computed = {};  // Only in a pass without a product.
};

/// Arithmetic on Scalars, which are numbered as cells.
struct ScalarSteps {
  static constexpr int capacity = 5;
  static constexpr int most_cells = 3 * capacity;

  struct Cell {
    void* address;
    DType dtype;
    bool is_read;  // Before any step writes it.
    bool is_written;
  };
  struct Step {
    Op op;
    DType type;
    std::int8_t result;
    std::int8_t operands[2];  // -1 for the number.
    Complex<double> number;
  };

  int count = 0;
  int cell_count = 0;
  Cell cells[most_cells] = {};
  Step steps[capacity] = {};
};

/// One sweep over vectors with several outputs: for each element its sums run in order, and each may store an
/// array, feed a reduction, or both. A sum may read what an earlier one stored at the same element.
struct StagedPass {
  static constexpr int capacity = 3;

  struct Stage {
    LinearTerms terms;
    Sink sink;
  };

  DType dtype = DType::f64;
  Index size = 0;
  int count = 0;
  Stage stages[capacity];
  ScalarSteps before = {};  // They run first, and the stages' weights may be their results.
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

  /// With a reduction or scalar steps, it needs the workspace of a pass with a reduction.
  virtual void staged(const StagedPass& pass, const Workspace& workspace) = 0;
};

}  // namespace lacuna::detail

#pragma once

#include <cstdlib>
#include <memory_resource>
#include <variant>

#include "device/device.hpp"
#include "kernels/element_products.hpp"
#include "lacuna/kernels/compiled_map.hpp"

namespace lacuna::detail {

struct Lookup;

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
  std::pmr::vector<MapInput> inputs;
  Multiplier alpha;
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
};

/// The memory that a pass needs besides its operands. Most need none, and those of one queue share theirs.
struct Workspace {
  BufferPtr buffer;
  Scratch scratch;
};

/// Passes over dense results. They are what small statements consist of, so they are launched from plain
/// structs, and not through a Task, which would allocate. Only workspace_for can be refused.
class PassKernels {
 public:
  virtual ~PassKernels() = default;

  virtual Workspace workspace_for(const Pass& pass) = 0;

  virtual void linear(const Pass& pass, const LinearTerms& terms, const Workspace& workspace) = 0;
  virtual void map(const Pass& pass, const MapFunction& function, const Workspace& workspace) = 0;

  /// A pass whose only term is an array, plus weight * sparse.
  virtual void plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                            const Lookup& sparse) = 0;

  /// The workspace is that of any stage with a reduction, as a pass of its own.
  virtual void staged(const StagedPass& pass, const Workspace& workspace) = 0;
};

}  // namespace lacuna::detail

// Picks the kernel for each pass on a GPU, and keeps the scratch memory that they share.
#include <optional>

#include "backend/cuda/cuda_backend.hpp"
#include "storage/sparse_moves.hpp"

namespace lacuna::detail {
namespace {

/// In a plain sum, the only term whose layout differs from the result's. The kernel adds it first, so it must
/// be one of the first two.
std::optional<int> only_crossing_term(const Pass& pass, const LinearTerms& terms) {
  constexpr Index least_turned_side = 16;  // That of the narrowest tile.
  if (pass.has_product() || pass.sink.reduction.op != ReduceOp::none || terms.has_scale ||
      lesser(pass.extent.rows, pass.extent.cols) < least_turned_side)
    return std::nullopt;
  std::optional<int> found;
  for (int k = 0; k < terms.count; ++k) {
    const Strided& array = terms.terms[k].array;
    if (array.data == nullptr || runs_by_columns(array) == pass.extent.by_columns) continue;
    if (found || k > 1) return std::nullopt;
    found = k;
  }
  return found;
}

cudaError_t launch_spmm(const Pass& pass, const LinearTerms& terms, const Workspace& workspace,
                        const Launch& launch) {
  const Spmm& spmm = std::get<Spmm>(pass.product);
  if (spmm.sliced.slices != nullptr) return launch_spmm_by_slices(pass, terms, launch);
  if (spmm.method == SpmmMethod::rows && suits_shared_rows(pass, launch))
    return launch_spmm_by_shared_rows(pass, terms, launch);
  if (spmm.method == SpmmMethod::rows)
    return launch_spmm_by_rows(pass, terms, workspace.buffer ? workspace.buffer->data() : nullptr, launch);
  return spmm.method == SpmmMethod::tensor_cores ? launch_spmm_by_tiles(pass, terms, launch)
                                                 : launch_spmm_by_blocks(pass, terms, launch);
}

}  // namespace

Workspace CudaPasses::workspace_for(const Pass& pass) {
  if (const auto* spmm = std::get_if<Spmm>(&pass.product)) {
    if (spmm->chunk_count == 0) return {};
    return {gpu_.allocate(spmm->chunk_count * pass.extent.cols, size_of(pass.dtype)), {}};
  }
  const auto* product = std::get_if<Spmv>(&pass.product);
  const Index needed = product != nullptr ? product->pieces() : 0;
  if (needed == 0 && pass.sink.reduction.op == ReduceOp::none) return {};
  if (shared_.buffer && shared_pieces_ >= needed) return shared_;
  const Index pieces = greater<Index>(needed + needed / 2, 4096);
  const Index carry_bytes = 2 * pieces * size_of(DType::c128);
  const Index partial_bytes = (Scratch::most_reducing_blocks + pieces) * Index{sizeof(Partial)};
  const Index arrival_bytes = (1 + pieces) * Index{sizeof(unsigned)};
  BufferPtr buffer = gpu_.allocate(carry_bytes + partial_bytes + arrival_bytes, 1);
  auto* bytes = static_cast<char*>(buffer->data());
  const Scratch view{reinterpret_cast<unsigned*>(bytes + carry_bytes + partial_bytes), bytes,
                     reinterpret_cast<Partial*>(bytes + carry_bytes)};
  gpu_.clear_now(view.arrivals, arrival_bytes);
  shared_pieces_ = pieces;
  return shared_ = {std::move(buffer), view};
}

void CudaPasses::linear(const Pass& pass, const LinearTerms& terms, const Workspace& workspace) {
  launch_on(gpu_, "launching a linear pass", workspace.scratch, [&](const Launch& launch) {
    if (std::holds_alternative<Spmv>(pass.product)) return launch_linear_spmv(pass, terms, launch);
    if (std::holds_alternative<Spmm>(pass.product)) return launch_spmm(pass, terms, workspace, launch);
    const std::optional<int> crossing = only_crossing_term(pass, terms);
    return crossing ? launch_layout_change(pass, terms, *crossing, launch)
                    : launch_linear_dense(pass, terms, launch);
  });
}

void CudaPasses::plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                              const Lookup& sparse) {
  launch_on(gpu_, "launching a sparse plus dense sum", {},
            [&](const Launch& launch) { return launch_plus_entries(pass, terms, weight, sparse, launch); });
}

void CudaPasses::map(const Pass& pass, const MapFunction& function, const Workspace& workspace) {
  launch_on(gpu_, "launching an element-wise pass", workspace.scratch, [&](const Launch& launch) -> int {
    const Spmv* product = std::get_if<Spmv>(&pass.product);
    if (function.ring) return launch_semiring_spmv(pass, function, launch);
    if (!function.compiled)
      return product == nullptr
                 ? launch_formula_dense(pass, function, launch)
                 : dispatch_product(product->matrix_type, function.compute_type, [&]<class V, class X>(V, X) {
                     return launch_formula_spmv<V, X>(pass, function, launch);
                   });
    const MapCall call{function.inputs.data(), function.alpha, pass.sink};
    return function.compiled->on_device(function.compiled->formula.get(), call, pass.extent, product, launch);
  });
}

void CudaPasses::sweep(const Sweep& program, const Workspace& workspace) {
  launch_on(gpu_, "launching fused statements", workspace.scratch,
            [&](const Launch& launch) { return launch_sweep(program, launch); });
}

void CudaPasses::resident(const ResidentLoop& program) {
  launch_on(gpu_, "launching a loop as one kernel", {},
            [&](const Launch& launch) { return launch_resident(program, launch); });
}

}  // namespace lacuna::detail

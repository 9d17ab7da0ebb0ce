#include "plan/choices.hpp"

namespace lacuna::detail {
namespace {

bool changes_layout(const LinearStep& step) {
  if (step.product || step.entries || step.scale || step.addends.size() != 1 ||
      !step.addends[0].source.slot || !step.addends[0].weight.is_one())
    return false;
  const DenseSlot& out = *step.output.array;
  return out.rows > 1 && out.cols > 1 &&
         runs_by_columns(strides_of(step.addends[0].source)) != runs_by_columns(strided(out.shape()));
}

const char* kernel_name(const std::optional<Product>& product) {
  if (!product) return "element-wise pass";
  if (product->ring) return "semiring SpMV";
  if (std::holds_alternative<BlocksRef>(product->left)) return "block product";
  if (product->is_spmm() && product->choice.format != Format::csr) return "sliced SpMM";
  if (product->is_spmm()) return product->method == SpmmMethod::rows ? "CSR SpMM" : "block SpMM";
  return kernel_name_of(product->choice.format);
}

const char* vendor_name(const Product& product) {
  if (!std::holds_alternative<SparseRef>(product.left)) return "cuBLAS product";
  return product.is_spmv() ? "cuSPARSE SpMV" : "cuSPARSE SpMM";
}

}  // namespace

const char* routine_name(const Step& step, const DeviceInfo& device) {
  return std::visit(
      Overloaded{[](const LinearStep& linear) {
                   return changes_layout(linear) ? "change of layout" : kernel_name(linear.product);
                 },
                 [](const Map& map) { return kernel_name(map.product); },
                 [&](const VendorStep& vendor) {
                   return device.is_gpu ? vendor_name(vendor.product) : "BLAS product";
                 },
                 [](const AddEntriesStep& /*entries*/) { return "add entries"; },
                 [](const BlockSolve& solve) {
                   return solve.is_sparse     ? "sparse block solve"
                          : solve.matrix.slot ? "pivoted block LU"
                                              : "block substitution";
                 },
                 [](const Routine& routine) { return routine.name != nullptr ? routine.name : "pattern"; }},
      step);
}

}  // namespace lacuna::detail

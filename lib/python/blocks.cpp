// Block-diagonal matrices, with dense or sparse blocks, and their solvers.
#include "python/term.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::python {
namespace {

/// Nobody else may hold the values, so they aren't among its sources.
Term block_diagonal(const Term& values, const std::vector<Index>& sizes, Index count) {
  const BlockShapePtr shape =
      sizes.size() == 1 ? uniform_blocks(count, sizes.front()) : mixed_blocks(current_device(), sizes);
  const auto blocks = std::make_shared<BlocksState>(BlocksState{shape, dense_of(values)});
  const Term operand{blocks};
  return applied(Op::block_diagonal, {&operand});
}

std::shared_ptr<BlockFlags> flags_of(const BlockStatus* status) {
  return status != nullptr ? state_of(*status) : nullptr;
}

}  // namespace

void bind_blocks(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<BlockStatus>(
      module, "BlockStatus",
      "Which blocks the last solve or update with this status found singular or not finite.")
      .def(nb::init<>())
      .def("ok", &BlockStatus::ok, Unlocked(), "Whether none failed. It waits.")
      .def("failed_blocks", &BlockStatus::failed_blocks, Unlocked(),
           "Their numbers, in ascending order. It waits.");

  nb::class_<SolvePayload>(module, "BlockFactors")
      .def("__init__",
           [](SolvePayload* made, DType dtype, const Method& method, const Preconditioner& kind) {
             new (made) SolvePayload{.factors = no_factors(dtype),
                                     .method = member_method(state_of(method), state_of(kind))};
           })
      .def(
          "update",
          [](const SolvePayload& factors, const Term& matrix, const BlockStatus* status) {
            factor_blocks(TreeOf(matrix.expression), factors, flags_of(status));
          },
          "matrix"_a, "status"_a.none(), Unlocked())
      .def(
          "inverse", [](const SolvePayload& factors) { return term_of(block_operator(factors)); },
          Unlocked());

  module.def("block_diagonal", block_diagonal, Unlocked());
  module.def(
      "member", [](const Term& members, Index k) { return term_of(formed(member_view(*members.sparse, k))); },
      Unlocked());
  module.def(
      "solve_blocks",
      [](const Term& matrix, const Term& right_side, const BlockStatus* status) {
        return applied(Op::solve, {&right_side, &matrix},
                       SolvePayload{.status = flags_of(status), .method = automatic_member_method()});
      },
      "matrix"_a, "right_side"_a, "status"_a.none(), Unlocked());
}

}  // namespace lacuna::detail::python

// The inverse of the diagonal, or of the diagonal blocks, as a preconditioner.
#include "solve/system/linear_system.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

SparsePtr inverse_diagonal(const SparsePtr& matrix) {
  require_pivots("jacobi", *matrix, false, "block_jacobi(), no preconditioner, or lu()");
  return formed(diagonal_matrix(1.0 / diagonal(matrix)));
}

OperatorPtr build_jacobi(const SystemPtr& system) {
  return matrix_operator(inverse_diagonal(system->diagonal_block()), "the diagonal", inverse_diagonal);
}

class BlockJacobi final : public BlockInverse {
 public:
  BlockJacobi(const SparsePtr& entries, Index size)
      : BlockInverse(factored({{}, no_factors(entries->dtype())}, entries, size)), size_(size) {}

  bool refresh(const SystemPtr& values) override {
    factored(factors_, values->diagonal_block(), size_);
    return true;
  }

 private:
  static SolvePayload factored(const SolvePayload& factors, const SparsePtr& entries, Index size) {
    factor_blocks(TreeOf({Op::block_diagonal, {AnyExpression(Op::diagonal_blocks, {entries}, size)}}),
                  factors, nullptr);
    return factors;
  }

  Index size_;
};

}  // namespace

}  // namespace lacuna::detail

namespace lacuna {

Preconditioner jacobi() {
  return Preconditioner({.build = detail::build_jacobi, .ignores_order = true, .is_diagonal = true});
}

Preconditioner block_jacobi(Index block_size) {
  return Preconditioner({[=](const detail::SystemPtr& system) {
    return std::make_shared<detail::BlockJacobi>(system->diagonal_block(), block_size);
  }});
}

}  // namespace lacuna

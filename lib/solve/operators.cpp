#include "core/message.hpp"
#include "lacuna/solve/block_state.hpp"
#include "plan/block_factors.hpp"
#include "solve/strategy.hpp"

namespace lacuna::detail {
namespace {

class FunctionOperator final : public Operator {
 public:
  FunctionOperator(DType type, Index rows, std::string description, ApplyFunction function)
      : Operator(type, rows), description_(std::move(description)), function_(std::move(function)) {}

  void apply(const DensePtr& in, const DensePtr& out) override { function_(in, out); }
  std::string describe() const override { return description_; }

 private:
  std::string description_;
  ApplyFunction function_;
};

}  // namespace

OperatorPtr function_operator(DType dtype, Index size, std::string description, bool can_be_captured,
                              ApplyFunction apply) {
  check_dimensions("linear_operator", size, size);
  auto made = std::make_shared<FunctionOperator>(dtype, size, std::move(description), std::move(apply));
  made->can_be_captured = can_be_captured;
  return made;
}

OperatorPtr matrix_operator(const SparsePtr& matrix, std::string description) {
  // A record of layouts of its own, so that the plan of a user's matrix isn't fixed.
  const SparsePtr own = make_sparse(matrix->pattern, matrix->values);
  optimize(own);
  OperatorPtr made = composed_operator({own}, own->rows, std::move(description));
  made->matrix = own;
  return made;
}

OperatorPtr composed_operator(std::vector<Value> factors, Index size, std::string description) {
  const DType dtype = factors.back().dtype();
  return function_operator(dtype, size, std::move(description), true,
                           [factors = std::move(factors)](const DensePtr& in, const DensePtr& out) {
                             Value product(Kind::vector, in);
                             for (const Value& factor : factors) product = factor * product;
                             Column result(out);
                             result = product;
                           });
}

OperatorPtr block_operator(const SolvePayload& factors) {
  const auto payload = std::make_shared<SolvePayload>(factors);
  const BlockFactors& kept = *factors.factors;
  return function_operator(kept.dtype, kept.shape->rows,
                           text("the LU factors of ", kept.shape->index.count, " diagonal blocks"), true,
                           [=](const DensePtr& in, const DensePtr& out) {
                             Column result(out);
                             // A failed block leaves its part alone.
                             result = 0;
                             result = Value(Op::solve, Kind::vector, {Column(in)}, payload);
                           });
}

}  // namespace lacuna::detail

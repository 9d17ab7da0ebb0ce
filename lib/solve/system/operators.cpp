#include "solve/system/operators.hpp"

#include "base/message.hpp"
#include "dynamic/origin.hpp"
#include "formats/packed_copies.hpp"
#include "lacuna/formats/format.hpp"
#include "lacuna/solve/solver.hpp"
#include "solve/system/abilities.hpp"
#include "solve/system/linear_system.hpp"
#include "storage/block_factors.hpp"

namespace lacuna::detail {
namespace {

class FunctionOperator final : public Operator {
 public:
  FunctionOperator(DType type, Extents extents, std::string description, VectorFunction forwards,
                   VectorFunction adjoint)
      : Operator(type, extents.rows, extents.cols),
        description_(std::move(description)),
        forwards_(std::move(forwards)),
        adjoint_(std::move(adjoint)) {
    has_adjoint = static_cast<bool>(adjoint_);
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    apply_by_columns(dtype, *in, *out, forwards_);
  }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override {
    apply_by_columns(dtype, *in, *out, adjoint_);
  }
  std::string describe() const override { return description_; }

 private:
  std::string description_;
  VectorFunction forwards_;
  VectorFunction adjoint_;
};

class MatrixOperator final : public Operator {
 public:
  MatrixOperator(const SparsePtr& given, std::string description, FromValues renew, bool may_copy)
      : Operator(given->dtype(), given->rows, given->cols),
        description_(std::move(description)),
        renew_(std::move(renew)) {
    // A history of its own, so that the format of a user's matrix isn't fixed.
    matrix = make_sparse(given->pattern, given->values);
    may_copy ? optimize(current_device(), matrix) : set_format(current_device(), matrix, Format::csr);
    system = local_system(matrix);
    has_adjoint = can_be_captured = true;
  }

  void apply(const DensePtr& in, const DensePtr& out) override { assign_to(out, matrix * as_block(in)); }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override {
    assign_to(out, adjoint(matrix) * as_block(in));
  }
  bool refresh(const SystemPtr& values) override {
    if (!renew_) return false;
    assign_to(matrix, renew_(values->diagonal_block()));
    confirm_format(current_device(), matrix);
    return true;
  }
  std::string describe() const override { return description_; }

 private:
  std::string description_;
  FromValues renew_;
};

/// A rank without rows still takes its product, since the others may wait for it.
class AdjointOperator final : public Operator {
 public:
  AdjointOperator(const OperatorPtr& given, std::string description)
      : Operator(given->dtype, given->cols, given->rows),
        given_(given),
        description_(std::move(description)) {
    can_be_captured = given->can_be_captured;
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    assign_to(out, adjoint(given_) * as_block(in));
  }
  std::string describe() const override { return description_; }

 private:
  OperatorPtr given_;
  std::string description_;
};

class ComposedOperator final : public Operator {
 public:
  ComposedOperator(std::vector<AnyExpression> factors, Index size, std::string description)
      : Operator(factors.back().dtype(), size, size),
        factors_(std::move(factors)),
        description_(std::move(description)) {
    can_be_captured = true;
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    AnyExpression product = as_block(in);
    for (const AnyExpression& factor : factors_) product = factor * product;
    assign_to(out, product);
  }
  std::string describe() const override { return description_; }

 private:
  std::vector<AnyExpression> factors_;
  std::string description_;
};

}  // namespace

void apply_by_columns(DType dtype, const DenseState& in, const DenseState& out, const VectorFunction& apply) {
  const Index parts = in.dtype == dtype ? 1 : 2;
  const auto column_of = [&](const DenseState& array, Index number) {
    DenseState column = part_of(array, {0, array.rows, 1}, {number / parts, 1, 1});
    if (array.rows > 0) column.data = static_cast<char*>(column.data) + number % parts * size_of(dtype);
    column.row_stride *= parts;
    column.dtype = dtype;
    return AnyVector(std::make_shared<DenseState>(column));
  };
  const auto is_plain = [](const AnyVector& column) { return is_packed(*column.state(), Layout::row_major); };
  for (Index number = 0; number < in.cols * parts && out.rows > 0; ++number) {
    const AnyVector from = column_of(in, number);
    AnyVector to = column_of(out, number);
    AnyVector x = is_plain(from) ? from : AnyVector(dtype, in.rows);
    const AnyVector y = is_plain(to) ? to : AnyVector(dtype, out.rows);
    if (!is_plain(from)) x = from;
    apply(x.state(), y.state());
    if (!is_plain(to)) to = y;
  }
}

OperatorPtr function_operator(DType dtype, Extents extents, std::string description, bool can_be_captured,
                              VectorFunction apply, VectorFunction apply_adjoint) {
  check_dimensions("linear_operator", extents.rows, extents.cols);
  auto made = std::make_shared<FunctionOperator>(dtype, extents, std::move(description), std::move(apply),
                                                 std::move(apply_adjoint));
  made->can_be_captured = can_be_captured;
  return made;
}

OperatorPtr matrix_operator(const SparsePtr& matrix, std::string description, FromValues renew,
                            bool may_copy) {
  return std::make_shared<MatrixOperator>(matrix, std::move(description), std::move(renew), may_copy);
}

OperatorPtr adjoint_operator(const OperatorPtr& given) {
  const std::string description = "the adjoint of " + given->describe();
  if (given->system) return given->system->adjoint()->iterated_product(description, true);
  if (!given->has_adjoint)
    fail<Error>("solve: a transposed solve needs ", description,
                "; give linear_operator() the adjoint's product too");
  return std::make_shared<AdjointOperator>(given, description);
}

void assign_product(AnyVector& out, const OperatorPtr& given, const AnyVector& in) {
  const Abilities& abilities = abilities_of(given);
  const bool is_direct = abilities.workspace && given->can_be_captured && given->home &&
                         &given->home->device() == &current_device() && in.dtype() == given->dtype &&
                         out.dtype() == given->dtype &&
                         (abilities.works_in_place || in.state()->data != out.state()->data);
  if (is_direct) {
    given->apply(in.state(), out.state());
  } else {
    out = given * in;
  }
}

OperatorPtr operator_for_columns(const OperatorPtr& single, Index columns) {
  if (const auto& for_columns = abilities_of(single).for_columns) return for_columns(columns);
  if (!single->matrix) return nullptr;
  return function_operator(single->dtype, {single->rows * columns, single->cols * columns},
                           single->describe(), true,
                           [matrix = single->matrix, columns](const DensePtr& in, const DensePtr& out) {
                             assign_to(reshaped(*out, columns), matrix * as_block(reshaped(*in, columns)));
                           });
}

OperatorPtr composed_operator(std::vector<AnyExpression> factors, Index size, std::string description) {
  return std::make_shared<ComposedOperator>(std::move(factors), size, std::move(description));
}

BlockInverse::BlockInverse(SolvePayload factors)
    : Operator(factors.factors->dtype, factors.factors->shape->rows, factors.factors->shape->rows),
      factors_(std::move(factors)) {
  has_adjoint = can_be_captured = true;
  sources = factors_.factors->sources;
}

void BlockInverse::apply_adjoint(const DensePtr& in, const DensePtr& out) {
  solve_with({{}, factors_.factors, !factors_.transposed, !factors_.conjugated}, in, out);
}

OperatorPtr BlockInverse::pinned() {
  SolvePayload use = factors_;
  use.factors = factors_.factors->pinned.lock();
  if (!use.factors)
    factors_.factors->pinned = use.factors = std::make_shared<BlockFactors>(*factors_.factors);
  const OperatorPtr copy = block_operator(use);
  if (const auto& own = use.factors->origin)
    copy->origin = std::make_shared<Origin>(Origin{
        .matrix = turned(own->matrix, use.transposed, use.conjugated), .was_followed = own->was_followed});
  return copy;
}

std::string BlockInverse::describe() const {
  if (const auto& sparse = factors_.factors->sparse) return sparse->describe();
  return text("the LU factors of ", factors_.factors->shape->index.count, " diagonal blocks");
}

void BlockInverse::solve_with(const SolvePayload& factors, const DensePtr& in, const DensePtr& out) {
  fill_dense(out, 0);  // A failed block leaves its part alone.
  assign_to(out, {Op::solve, {as_block(in)}, factors, factors.factors->dtype});
}

OperatorPtr block_operator(const SolvePayload& factors) { return std::make_shared<BlockInverse>(factors); }

}  // namespace lacuna::detail

// A system on one process, and what is written once for any system.
#include "solve/system/linear_system.hpp"

#include "formats/packed_copies.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

class LocalSystem final : public LinearSystem {
 public:
  explicit LocalSystem(SparsePtr matrix)
      : LinearSystem(std::make_shared<InnerProduct>()), matrix_(std::move(matrix)) {}

  Index total_entries() const override { return matrix_->values->rows; }
  void together(const std::function<void()>& work) const override { work(); }

  SparsePtr diagonal_block() const override { return matrix_; }
  SparsePtr own_rows() const override { return matrix_; }
  AnyVector with_ghosts(const AnyVector& own) const override { return own; }
  Subdomain subdomain(bool /*is_known_hermitian*/) const override {
    return {matrix_, std::identity(), [](std::int32_t* /*aggregate_of*/, Index& /*count*/) {
              return Subdomain::Assemble(local_system);
            }};
  }

  AnyExpression product() override { return matrix_; }
  OperatorPtr iterated_product(std::string description, bool may_copy) const override {
    return matrix_operator(matrix_, std::move(description), std::identity(), may_copy);
  }
  AnyVector adjoint_row_sums() const override {
    return vector_of(row_sums(detail::adjoint(matrix_)), matrix_->cols);
  }

  bool is_hermitian() const override { return detail::is_hermitian(matrix_); }
  bool has_uneven_columns() const override { return detail::has_uneven_columns(matrix_); }

  bool is_triangular() const override {
    return has_only_triangle(matrix_->pattern->csr, true) || has_only_triangle(matrix_->pattern->csr, false);
  }

  SystemPtr mapped(const BlockFunction& function, const std::optional<AnyVector>& by_column) const override {
    return local_system(function({matrix_, true, by_column}));
  }
  SystemPtr adjoint() const override { return local_system(formed(detail::adjoint(matrix_))); }
  SystemPtr times(const LinearSystem& right) const override {
    return local_system(formed(matrix_ * right.diagonal_block()));
  }
  SystemPtr block_diagonal(const SparsePtr& own_block) const override { return local_system(own_block); }

  void assign_values(const LinearSystem& source) override {
    update_values(current_device(), matrix_, [&](const DensePtr& values) {
      AnyVector{values} = AnyVector(source.diagonal_block()->values);
    });
    confirm_format(current_device(), matrix_);
  }

  StrategyPtr gathered(const WholeSetUp& set_up) const override { return set_up(matrix_); }
  SparsePtr replicated() const override { return matrix_; }
  DensePtr replicated(const DensePtr& own) const override { return own; }
  AnyVector own_part(const AnyVector& whole) const override { return whole; }

 private:
  SparsePtr matrix_;
};

}  // namespace

SystemPtr local_system(const SparsePtr& matrix) {
  return matrix ? std::make_shared<LocalSystem>(matrix) : nullptr;
}

SystemPtr converted(const LinearSystem& system, DType dtype) {
  return system.mapped([&](const ColumnBlock& block) { return formed(block.entries, dtype); }, std::nullopt);
}

SystemPtr in_double_precision(const LinearSystem& system) {
  const DType dtype = widened(system.dtype());
  return system.mapped(
      [&](const ColumnBlock& block) {
        const SparsePtr& entries = block.entries;
        return dtype == entries->dtype() ? make_sparse(entries->pattern, entries->values)
                                         : formed(entries, dtype);
      },
      std::nullopt);
}

SystemPtr rescaled(const LinearSystem& system, const AnyVector& left, const std::optional<AnyVector>& right) {
  return system.mapped(
      [&](const ColumnBlock& block) {
        const AnyExpression rows = diagonal_matrix(left) * block.entries;
        return formed(block.by_column ? rows * diagonal_matrix(*block.by_column) : rows, system.dtype());
      },
      right);
}

}  // namespace lacuna::detail

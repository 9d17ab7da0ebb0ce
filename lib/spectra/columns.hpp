#pragma once

#include "spectra/given_matrix.hpp"
#include "spectra/host_matrix.hpp"

// Steps on the columns of a dense block.
namespace lacuna::detail {

using Positions = std::vector<Index>;

/// The positions 0 to size - 1, by falling key. Ties keep their order.
Positions by_falling(const Eigen::VectorXd& keys);

/// A new block in double precision.
DensePtr block_of(const AnyExpression& value, Index rows, Index cols);
DensePtr columns_at(const DensePtr& block, const Positions& positions);

/// A block whose every row, or every column, is the vector.
AnyExpression in_each_row(const Eigen::VectorXcd& values, DType dtype, Index rows);
AnyExpression in_each_column(const AnyExpression& vector, Index cols);

// These wait.
Eigen::VectorXd column_norms(const AnyExpression& block, Index cols);
Eigen::VectorXcd column_dots(const AnyExpression& left, const AnyExpression& right, Index cols);

/// Makes the largest element of each vector real and positive, and gives the left vectors the same factors.
void fix_phases(const Spectrum& found);

/// A projection leaves 1e-16 of the part that it removes, which matters beside a huge value. So this repeats
/// `project`, which returns the norm of that part, while the norm keeps falling.
void project_until_settled(const std::function<double()>& project);

}  // namespace lacuna::detail

// Arnoldi's method finds the few oscillating modes that steps would have to follow.
#include "spectra/exponential/modes.hpp"

#include "base/watcher.hpp"
#include "spectra/given_matrix.hpp"

namespace lacuna::detail {

RitzModes::RitzModes(const std::function<void(const AnyVector&, AnyVector&)>& apply, const AnyVector& y,
                     Index most)
    : basis_(dense_allocated(current_device(), y.dtype(), y.state()->rows, most, Layout::col_major)) {
  const Index rows = basis_->rows;
  const double length = norm_of(y);
  HostMatrix projected = HostMatrix::Zero(most + 1, most);
  AnyVector v = vector_of(y / length, rows);
  AnyVector image = unset_vector(y.dtype(), rows);
  Index size = 0;
  double rest = 1;
  while (size < most && rest > 1e-15) {
    Watcher::tell();
    assign_to(columns_of(basis_, size++, 1), as_block(v.state()));
    apply(v, image);
    const AnyExpression known = as_matrix(columns_of(basis_, 0, size));
    for (int pass = 0; pass < 2; ++pass) {
      const AnyVector parts = vector_of(adjoint(known) * image, size);
      image -= known * parts;
      projected.col(size - 1).head(size) += downloaded(parts.state());
    }
    rest = norm_of(image);
    if (!std::isfinite(rest)) return;
    projected(size, size - 1) = rest;
    v = image / rest;
  }
  basis_ = columns_of(basis_, 0, size);
  const SchurForm form =
      sorted_schur(projected.topLeftCorner(size, size), false, [](std::complex<double>) { return 0.0; });
  const HostMatrix of_triangle = eigenvectors_of_triangle(form.triangle, 1e-16);
  const Eigen::VectorXcd start = length * form.vectors.row(0).adjoint();
  const Eigen::VectorXcd shares = of_triangle.triangularView<Eigen::Upper>().solve(start);
  const HostMatrix vectors = form.vectors * of_triangle;
  for (Index k = 0; k < size; ++k) {
    if (rest * std::abs(vectors(size - 1, k)) <= 1e-15)
      modes_.push_back({form.triangle(k, k), shares(k) * vectors.col(k)});
  }
}

AnyVector RitzModes::part(const Mode& mode, std::complex<double> factor) const {
  const double copies = is_complex(basis_->dtype) ? 1 : 2;
  return vector_of(as_matrix(basis_) * AnyVector(uploaded(copies * factor * mode.part, basis_->dtype)),
                   basis_->rows);
}

}  // namespace lacuna::detail

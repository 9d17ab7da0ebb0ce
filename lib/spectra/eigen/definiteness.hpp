#pragma once

#include "spectra/given_matrix.hpp"

namespace lacuna::detail {

struct Definiteness {
  enum class Is : std::uint8_t { definite, semidefinite, indefinite };

  Is is;
  bool is_well_conditioned = false;  // After scaling, so that CG takes a few dozen steps.
};

/// For a Hermitian matrix. An operator that is too ill-conditioned to tell counts as definite. Waits.
Definiteness definiteness_of(const GivenMatrix& matrix, const AnyVector& row_norms);

}  // namespace lacuna::detail

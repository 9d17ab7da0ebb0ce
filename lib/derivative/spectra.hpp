#pragma once

#include "derivative/tape.hpp"
#include "dynamic/origin.hpp"
#include "lacuna/spectra/eigenvalues.hpp"

namespace lacuna::detail::derivative {

/// The name is that of the function that found it.
void record_spectrum(Tape& tape, const std::string& name, const Spectrum& found, const Origin& matrix,
                     const Origin* mass);

/// `inverse` is a kept solver.
void record_determinant(Tape& tape, const OperatorPtr& inverse, const DensePtr& result);

}  // namespace lacuna::detail::derivative

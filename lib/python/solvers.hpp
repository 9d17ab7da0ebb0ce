#pragma once

#include "python/term.hpp"

namespace lacuna::detail::python {

/// As system_matrix() does for a typed expression.
SystemMatrix system_of(const Term& matrix, DType dtype);

/// Only False stops the work, so that a function that returns nothing doesn't.
std::function<bool(const Progress&)> callback_from(const nb::object& function);

void bind_spectra(nb::module_& module);

}  // namespace lacuna::detail::python

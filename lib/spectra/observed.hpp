#pragma once

#include "lacuna/spectra/eigenvalues.hpp"
#include "solve/system/set_up.hpp"

namespace lacuna::detail {

/// Calls find(matrix, mass) unobserved, and tells the observer what it found.
template <class Find>
Spectrum observed_spectrum(const char* name, const SystemMatrix& matrix, const SystemMatrix* mass,
                           Find find) {
  Observer& observer = *active_observer();
  SystemMatrix right = mass != nullptr ? *mass : SystemMatrix{};
  const Observing unobserved;
  SystemMatrix left = matrix;
  const std::shared_ptr<Origin> origin = observer.origin_of(left);
  const std::shared_ptr<Origin> of_mass = observer.origin_of(right);
  Spectrum found = find(left, mass != nullptr ? &right : nullptr);
  if (origin) observer.note_spectrum(name, found, *origin, of_mass.get());
  return found;
}

}  // namespace lacuna::detail

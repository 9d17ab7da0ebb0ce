#pragma once

#include "solve/system/scaling.hpp"

namespace lacuna::detail {

/// A level while the hierarchy is built. It is in double precision, because the smooth errors that the coarse
/// levels are for have an energy below single precision's rounding.
struct Level {
  SystemPtr a;
  Subdomain subdomain;
  /// What each diagonal entry would be if nothing had cancelled on the way down. Rounding is relative to it.
  AnyVector mass;
  /// With these on both sides, the eigenvalues are at most 1. A row that is only rounding has 0.
  AnyVector scales;
  /// The rows that smoothing alone solves, such as identity and penalty rows. Ghosts follow, and count as
  /// such.
  Array<std::uint8_t> is_settled;
};

/// What all levels of a hierarchy have in common.
struct LevelTraits {
  bool is_hermitian;
  /// As in systems of equations. The scales are then found in a way that no scaling of the unknowns changes.
  bool has_mixed_units;
  double noise;  // The share of a row's mass that may be rounding.
};

/// `mass` is absent on the finest level.
Level measure_level(const SystemPtr& a, const std::optional<AnyVector>& mass, const LevelTraits& traits);

AnyVector restricted_mass(const LinearSystem& restriction, const AnyVector& mass);

}  // namespace lacuna::detail

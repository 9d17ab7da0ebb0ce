#pragma once

#include <functional>
#include <optional>

#include "device/turns.hpp"
#include "dynamic/vectors.hpp"

// What a preconditioner can offer an iteration, beyond its product.

namespace lacuna::detail {

/// The preconditioner is a multiple of diagonal(scales) * core * diagonal(scales), whose core works in single
/// precision. So CG can scale and convert within passes that it makes anyway.
struct MixedPrecisionCore {
  AnyVector scales;  // Real, and in single precision.
  AnyVector input;
  AnyVector output;
  std::function<void()> run;
  std::function<double()> multiple;
};

/// Which errors show in a preconditioner's product with the residual.
enum class Coverage : std::uint8_t {
  rough_errors,
  all_but_null_space,  // The matrix is singular, or too nearly so for this preconditioner.
  all_errors           // The product is about the error itself.
};

/// Any of the functions may be absent.
struct Abilities {
  bool is_costly = false;                   // One use takes much longer than a wait for the device.
  bool spans_processes = false;             // Otherwise each process has its own.
  bool works_in_place = false;              // It has read all of its operand before it writes.
  std::function<Coverage()> coverage = {};  // It may wait.
  std::function<std::optional<MixedPrecisionCore>()> mixed_precision_core = {};
  /// The operator for vectors that hold this many values for each row. It is valid until refresh().
  std::function<OperatorPtr(Index columns)> for_columns = {};
  WorkspaceMutex workspace = {};  // The core's, which an iteration holds from start to end.
};

/// The operator may be null.
inline const Abilities& abilities_of(const OperatorPtr& given) {
  static const Abilities none;
  return given && given->abilities ? *given->abilities : none;
}

inline Coverage coverage_of(const OperatorPtr& preconditioner) {
  const auto& coverage = abilities_of(preconditioner).coverage;
  return coverage ? coverage() : Coverage::rough_errors;
}

/// out = given * in, for contiguous workspace, which may be the same. A statement would write a temporary
/// first, so that a failure changed nothing, and a recorded step would keep that.
void assign_product(AnyVector& out, const OperatorPtr& given, const AnyVector& in);

/// As Abilities::for_columns, and for a matrix's operator too. Null for any other.
OperatorPtr operator_for_columns(const OperatorPtr& single, Index columns);

}  // namespace lacuna::detail

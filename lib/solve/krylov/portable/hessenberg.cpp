#include "solve/krylov/hessenberg.hpp"

#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

double* address_of(const AnyScalar& scalar) { return static_cast<double*>(scalar.state()->data); }

struct Rotations {
  using Wide = Complex<double>;

  Strided entries;
  DType dtype;
  Index most_columns;
  double* columns;
  Wide* cosines;
  Wide* sines;
  Wide* right;
  Wide* triangle;  // Column j starts at j * (j + 1) / 2.

  LACUNA_INLINE Wide& at(Index i, Index j) const { return triangle[j * (j + 1) / 2 + i]; }
  LACUNA_INLINE Wide entry(Index i) const { return load_as<Wide>(entries, dtype, {i, 0}); }

  /// False for a column that is 0 or not finite.
  LACUNA_INLINE bool add_column(double below, double& residual) const {
    const auto j = static_cast<Index>(*columns);
    if (j == 0) right[0] = {1, 0};
    Wide carried = entry(0);
    for (Index i = 0; i < j; ++i) {
      at(i, j) = conjugate(cosines[i]) * carried + sines[i] * entry(i + 1);
      carried = cosines[i] * entry(i + 1) - sines[i] * carried;
    }
    const double length = std::hypot(magnitude(carried), below);
    if (!(length > 0 && std::isfinite(length))) return false;
    at(j, j) = {length, 0};
    cosines[j] = (1 / length) * carried;
    sines[j] = {below / length, 0};
    right[j + 1] = -sines[j] * right[j];
    right[j] = conjugate(cosines[j]) * right[j];
    residual = magnitude(right[j + 1]);
    ++*columns;
    return true;
  }

  LACUNA_INLINE void solve() const {
    for (Index j = most_columns - 1; j >= 0; --j) {
      const bool is_used = static_cast<double>(j) < *columns;
      const Wide y = is_used ? right[j] / at(j, j) : Wide{};
      store_as(entries, dtype, {j, 0}, y);
      for (Index i = 0; i < j && is_used; ++i) right[i] = right[i] - at(i, j) * y;
    }
  }
};

Rotations rotations_in(const AnyVector& entries, const AnyScalar& columns, Complex<double>* memory) {
  const Index most = entries.rows();
  return {{entries.state()->data, 1}, entries.dtype(),      most, address_of(columns), memory, memory + most,
          memory + 2 * most,          memory + 3 * most + 1};
}

void rotate_column(Device& device, Rotations rotations, const double* running, double* is_sound,
                   const double* below, double* residual) {
  for_each(device, 1, [=] LACUNA_HD(Index /*only*/) {
    if (*running != 0 && !rotations.add_column(*below, *residual)) *is_sound = 0;
  });
}

void substitute_back(Device& device, Rotations rotations) {
  for_each(device, 1, [=] LACUNA_HD(Index /*only*/) { rotations.solve(); });
}

}  // namespace

Hessenberg::Hessenberg(DType dtype, Index most_columns)
    : entries_(dtype, most_columns),
      memory_(current_device().array<Complex<double>>(most_columns * (most_columns + 1) / 2 +
                                                      3 * most_columns + 1)) {}

void Hessenberg::add_column(const LoopControl& control) {
  Device& device = current_device();
  device.submit([&device, rotations = rotations_in(entries_, columns_, memory_.data()),
                 running = address_of(control.running), is_sound = address_of(control.is_sound),
                 from = address_of(below), to = address_of(residual)] {
    rotate_column(device, rotations, running, is_sound, from, to);
  });
}

void Hessenberg::solve() {
  Device& device = current_device();
  device.submit([&device, rotations = rotations_in(entries_, columns_, memory_.data())] {
    substitute_back(device, rotations);
  });
}

}  // namespace lacuna::detail

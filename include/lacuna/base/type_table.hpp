#pragma once

#include <array>
#include <complex>
#include <type_traits>

#include "lacuna/base/half.hpp"

// Every scalar type. All that the library knows about one comes from its row, and the rows' order is free.
//   name         as NumPy spells it
//   kind         real or complex
//   stored       the C++ type of an element in memory, which gives the size
//   arithmetic   the type that its sums and products are computed in
//   real         the arithmetic type of its real part
//   complex      the complex type that holds it
//   wider        the type of its kind in double precision
//   narrower     the type of its kind in single precision
//   epsilon      the distance from 1 to the next number
// clang-format off
#define LACUNA_TYPES(ROW)                                                                             \
  /*        name          kind     stored                arith. real complex wider narrower epsilon */ \
  ROW(f32,  "float32",    real,    float,                f32,   f32, c64,    f64,  f32,     0x1p-23)  \
  ROW(f64,  "float64",    real,    double,               f64,   f64, c128,   f64,  f32,     0x1p-52)  \
  ROW(c64,  "complex64",  complex, std::complex<float>,  c64,   f32, c64,    c128, c64,     0x1p-23)  \
  ROW(c128, "complex128", complex, std::complex<double>, c128,  f64, c128,   c128, c64,     0x1p-52)  \
  ROW(f16,  "float16",    real,    Half,                 f32,   f32, c64,    f64,  f32,     0x1p-10)  \
  ROW(bf16, "bfloat16",   real,    BFloat16,             f32,   f32, c64,    f64,  f32,     0x1p-7)
// clang-format on

namespace lacuna::detail {

#define LACUNA_ID(id, ...) id,
/// A scalar type at run time.
enum class DType : std::uint8_t { LACUNA_TYPES(LACUNA_ID) };
#undef LACUNA_ID

#define LACUNA_DTYPE(id, ...) DType::id,
inline constexpr std::array all_dtypes{LACUNA_TYPES(LACUNA_DTYPE)};
#undef LACUNA_DTYPE

enum class NumberKind : std::uint8_t { real, complex };

/// A row of the table.
struct TypeTraits {
  const char* name;
  NumberKind kind;
  Index size;
  DType arithmetic;
  DType real;
  DType complex;
  DType wider;
  DType narrower;
  double epsilon;
};

/// Kernels can't index an array of the host's, so this is a switch.
LACUNA_INLINE constexpr TypeTraits traits_of(DType type) {
  switch (type) {
    default:
#define LACUNA_ROW(id, name, kind, stored, arithmetic, real, complex, wider, narrower, epsilon)             \
  case DType::id:                                                                                           \
    return {name,         NumberKind::kind, sizeof(stored), DType::arithmetic, DType::real, DType::complex, \
            DType::wider, DType::narrower,  epsilon};
      LACUNA_TYPES(LACUNA_ROW)
#undef LACUNA_ROW
  }
}

constexpr const char* name_of(DType type) { return traits_of(type).name; }
LACUNA_INLINE constexpr Index size_of(DType type) { return traits_of(type).size; }
LACUNA_INLINE constexpr DType arithmetic_type_of(DType type) { return traits_of(type).arithmetic; }
LACUNA_INLINE constexpr DType real_of(DType type) { return traits_of(type).real; }
LACUNA_INLINE constexpr DType complex_of(DType type) { return traits_of(type).complex; }
LACUNA_INLINE constexpr DType widened(DType type) { return traits_of(type).wider; }
LACUNA_INLINE constexpr DType narrowed(DType type) { return traits_of(type).narrower; }
LACUNA_INLINE constexpr double epsilon_of(DType type) { return traits_of(type).epsilon; }

/// A subset of the table, with a bit for each row.
enum class TypeSet : unsigned {};

LACUNA_INLINE constexpr bool contains(TypeSet set, DType type) {
  return (static_cast<unsigned>(set) >> static_cast<unsigned>(type) & 1U) != 0;
}

template <class Predicate>
constexpr TypeSet types_where(Predicate holds) {
  unsigned rows = 0;
  for (const DType type : all_dtypes) rows |= holds(type) ? 1U << static_cast<unsigned>(type) : 0;
  return static_cast<TypeSet>(rows);
}

inline constexpr TypeSet complex_types =
    types_where([](DType type) { return traits_of(type).kind == NumberKind::complex; });
inline constexpr TypeSet single_types = types_where([](DType type) { return real_of(type) == DType::f32; });

// Kernels ask these for each element, so they test a bit, which takes no branch.
LACUNA_INLINE constexpr bool is_complex(DType type) { return contains(complex_types, type); }
LACUNA_INLINE constexpr bool has_single_precision(DType type) { return contains(single_types, type); }

/// The least type that holds every value of both. Different types meet in an arithmetic type.
LACUNA_INLINE constexpr DType promote(DType a, DType b) {
  if (a == b) return a;
  const DType finer = arithmetic_type_of(epsilon_of(a) < epsilon_of(b) ? a : b);
  return is_complex(a) || is_complex(b) ? complex_of(finer) : finer;
}

template <class... Rest>
LACUNA_INLINE constexpr DType promote_all(DType first, Rest... rest) {
  ((first = promote(first, rest)), ...);
  return first;
}

/// What a host number contributes to promotion: single precision, so that it takes its partner's.
constexpr DType number_type(bool has_imaginary_part) { return has_imaginary_part ? DType::c64 : DType::f32; }

constexpr bool is_arithmetic(DType type) { return arithmetic_type_of(type) == type; }
constexpr bool is_half(DType type) { return !is_arithmetic(type); }

/// The types that arrays can hold, those that kernels compute in, and the real ones among each.
inline constexpr TypeSet stored_types = types_where([](DType /*type*/) { return true; });
inline constexpr TypeSet arithmetic_types = types_where(is_arithmetic);
inline constexpr TypeSet half_types = types_where(is_half);
inline constexpr TypeSet real_stored_types = types_where([](DType type) { return !is_complex(type); });
inline constexpr TypeSet real_types =
    types_where([](DType type) { return is_arithmetic(type) && !is_complex(type); });

template <DType Type>
struct StoredAs;

template <class T>
struct RowOf {
  static_assert(!std::is_same_v<T, T>,
                "This isn't one of Lacuna's scalar types: use float, double, a std::complex of either, Half "
                "or BFloat16.");
};

#define LACUNA_MAP(id, name, kind, stored, ...) \
  template <>                                   \
  struct StoredAs<DType::id> {                  \
    using type = stored;                        \
  };                                            \
  template <>                                   \
  struct RowOf<stored> {                        \
    static constexpr DType value = DType::id;   \
  };
LACUNA_TYPES(LACUNA_MAP)
#undef LACUNA_MAP

template <class T>
concept ComplexLike = requires(T z) {
  typename T::value_type;
  z.imag();
};

template <class T>
constexpr DType find_dtype() {
  if constexpr (ComplexLike<T>) {  // Those of kernels, Thrust and libcu++ have the row of std::complex.
    return RowOf<std::complex<typename T::value_type>>::value;
  } else {
    return RowOf<T>::value;
  }
}

/// A type without a row doesn't compile.
template <class T>
inline constexpr DType dtype_of = find_dtype<std::remove_cv_t<T>>();

template <DType Type>
using TypeFor = typename StoredAs<Type>::type;

template <DType Type>
using RealFor = TypeFor<real_of(Type)>;

/// float for a type of 16 bits, and otherwise T.
template <class T>
using Arithmetic = std::conditional_t<is_half(dtype_of<T>), float, T>;

}  // namespace lacuna::detail

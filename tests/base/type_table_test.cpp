// The table of scalar types, against what the language says about them.
#include <limits>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(type_table)

using la::detail::DType;
using la::detail::dtype_of;

BOOST_AUTO_TEST_CASE_TEMPLATE(each_row_describes_its_type, T, Types) {
  using R = decltype(std::abs(T{}));
  constexpr bool has_two_parts = !std::same_as<T, R>;
  constexpr DType type = dtype_of<T>;
  static_assert(std::same_as<la::detail::TypeFor<type>, T>);
  static_assert(dtype_of<const T> == type && dtype_of<la::detail::Native<T>> == type);
  BOOST_TEST(name_of(type) == (has_two_parts ? "complex" : "float") + std::to_string(8 * sizeof(T)));
  BOOST_TEST(size_of(type) == la::Index{sizeof(T)});
  BOOST_TEST(is_complex(type) == has_two_parts);
  BOOST_TEST(has_single_precision(type) == (std::same_as<R, float>));
  BOOST_TEST(epsilon_of(type) == std::numeric_limits<R>::epsilon());
  BOOST_TEST((arithmetic_type_of(type) == dtype_of<decltype(T{} * T{})>));
  BOOST_TEST((real_of(type) == dtype_of<R>));
  BOOST_TEST((complex_of(type) == dtype_of<std::complex<R>>));
  BOOST_TEST((widened(type) == dtype_of<std::conditional_t<has_two_parts, std::complex<double>, double>>));
  BOOST_TEST((narrowed(type) == dtype_of<std::conditional_t<has_two_parts, std::complex<float>, float>>));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(promotion_keeps_precision_and_imaginary_parts, T, Types) {
  const auto check = []<class U>(U other) {
    using R = decltype(std::abs(T{}) + std::abs(other));
    using Both = std::conditional_t<std::floating_point<T> && std::floating_point<U>, R, std::complex<R>>;
    BOOST_TEST((promote(dtype_of<T>, dtype_of<U>) == dtype_of<Both>));
  };
  std::apply([&](auto... others) { (check(others), ...); }, Types{});
}

BOOST_AUTO_TEST_CASE(dispatch_reaches_the_types_of_its_set_and_no_other) {
  using la::detail::real_types;
  const auto own_type = []<class T>(T /*value*/) { return dtype_of<T>; };
  const auto only_real = []<std::floating_point T>(T /*value*/) { return dtype_of<T>; };
  for (const DType type : la::detail::all_dtypes) {
    BOOST_TEST((la::detail::dispatch_unchecked<la::detail::stored_types>(type, own_type) == type));
    if (is_half(type))
      BOOST_TEST(throws<la::Error>([&] { dispatch(type, own_type); }, name_of(type)));
    else
      BOOST_TEST((dispatch(type, own_type) == type));
    if (is_complex(type) || is_half(type)) {
      BOOST_TEST(
          throws<la::Error>([&] { la::detail::dispatch<real_types>(type, only_real); }, name_of(type)));
    } else {
      BOOST_TEST((la::detail::dispatch<real_types>(type, only_real) == type));
      BOOST_TEST((la::detail::dispatch_unchecked<real_types>(type, only_real) == type));
    }
  }
}

// A functor's whole numbers have no row, and take the operands' precision.
static_assert(
    std::same_as<decltype(elementwise(std::logical_not<>(), std::declval<la::Vector<float>>()))::value_type,
                 float>);

BOOST_AUTO_TEST_SUITE_END()

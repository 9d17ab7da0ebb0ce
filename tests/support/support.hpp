#pragma once

#include <Eigen/Core>
#include <boost/test/unit_test.hpp>
#include <complex>
#include <lacuna/lacuna.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "run/context_state.hpp"

namespace la = lacuna;

namespace test {

using Types = std::tuple<float, double, std::complex<float>, std::complex<double>>;
using RealTypes = std::tuple<float, double>;
using ComplexTypes = std::tuple<std::complex<float>, std::complex<double>>;

/// Every expected value is computed by Eigen in the widest type.
using Reference = Eigen::MatrixXcd;
using Number = std::complex<double>;

inline constexpr std::array layouts{la::Layout::row_major, la::Layout::col_major};
inline constexpr std::array formats{la::Format::csr, la::Format::sliced, la::Format::block};
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

template <class T>
inline constexpr double epsilon = std::numeric_limits<la::Real<T>>::epsilon();

/// re + i * im, without the imaginary part for a real T.
template <class T>
T number(double re, double im = 0) {
  return la::detail::convert<T>(Number(re, im));
}

Reference known(std::initializer_list<std::initializer_list<Number>> rows);
Reference column(std::initializer_list<Number> values);
Reference joined(const std::vector<Reference>& blocks);
la::Index random_below(la::Index end);

/// Conversions between references and containers of T.
template <class T>
struct Of {
  /// Values that T holds exactly, with this share of them not 0.
  static Reference random(la::Index rows, la::Index cols = 1, double density = 1);
  static std::vector<T> values(const Reference& reference, la::Layout layout = la::Layout::row_major);

  static la::Vector<T> vector(const Reference& reference);
  static la::Matrix<T> matrix(const Reference& reference, la::Layout layout = la::Layout::row_major);
  static la::SparseMatrix<T> sparse(const Reference& reference);
  static la::Blocks<T> blocks(const std::vector<Reference>& blocks,
                              la::Layout layout = la::Layout::row_major);

  static Reference host(const la::Vector<T>& vector);
  static Reference host(const la::Matrix<T>& matrix);
  static Reference host(const la::SparseMatrix<T>& matrix);
  static Reference host(const la::Blocks<T>& blocks);
};

template <class E>
Reference host(const E& expression) {
  if constexpr (la::Expression<E>) {
    return Of<typename E::value_type>::host(static_cast<const la::detail::ContainerFor<E>&>(expression));
  } else {
    return Reference::Constant(1, 1, expression.value());
  }
}

/// Whether the same elements are finite, and those differ by at most `tolerance` times the largest.
boost::test_tools::assertion_result close(const Reference& actual, const Reference& expected,
                                          double tolerance);

template <class E>
boost::test_tools::assertion_result matches(const E& actual, const Reference& expected) {
  return close(host(actual), expected, 100 * epsilon<typename E::value_type>);
}

template <class E>
boost::test_tools::assertion_result matches(const E& actual, Number expected) {
  return matches(actual, Reference(Reference::Constant(1, 1, expected)));
}

/// Whether `work` throws E with `words` in its message.
template <class E>
boost::test_tools::assertion_result throws(const std::function<void()>& work, const std::string& words) {
  boost::test_tools::assertion_result result(false);
  try {
    work();
    result.message() << "nothing was thrown";
  } catch (const E& error) {
    result = std::string(error.what()).find(words) != std::string::npos;
    result.message() << "the message is: " << error.what();
  }
  return result;
}

boost::test_tools::assertion_result contains(const std::string& text, const std::string& words);

/// What the current context did during `work`.
struct Cost {
  la::Index launches;
  la::Index waits;
  la::Index allocations;
  la::Index analyses;
  la::Index driver_bytes;
};
Cost cost_of(const std::function<void()>& work);

inline la::detail::Device& device() { return la::detail::current_device(); }

/// A CPU context that plans as an H100 would.
la::Context planned_as_h100(la::Kernels kernels = la::Kernels::automatic);

/// The same for sm_75, and for sm_86, whose limits sm_89 shares.
la::Context planned_as_t4();
la::Context planned_as_a10();

/// Another context like the current one, with its own kernels preferred and its own counters.
la::Context own_kernels();

std::string data_folder();

// Preconditions, which report a skip.
boost::test_tools::assertion_result has_gpu(boost::unit_test::test_unit_id /*test*/);
boost::test_tools::assertion_result has_data(boost::unit_test::test_unit_id /*test*/);

/// A fixture for tests of what Lacuna's own kernels promise.
struct OwnKernels {
  la::ContextScope scope{own_kernels()};
};

}  // namespace test

using namespace test;  // NOLINT(google-global-names-in-headers): only tests include this.

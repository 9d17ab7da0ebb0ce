#include "support/support.hpp"

#include <cstdlib>
#include <random>

namespace test {
namespace {

/// Each test case starts from a seed made of its name, so that a failure repeats when it runs alone.
std::mt19937& generator() {
  namespace unit = boost::unit_test;
  thread_local std::mt19937 engine;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  thread_local unit::test_unit_id seeded_for = unit::INV_TEST_UNIT_ID;
  const unit::test_unit_id running = unit::framework::current_test_case_id();
  if (std::exchange(seeded_for, running) != running && running != unit::INV_TEST_UNIT_ID) {
    const std::string name = unit::framework::current_test_unit().full_name();
    std::seed_seq seed(name.begin(), name.end());
    engine.seed(seed);
  }
  return engine;
}

template <class T>
Reference reshaped(const std::vector<T>& values, la::Index rows, la::Index cols) {
  Reference result(rows, cols);
  for (la::Index i = 0; i < rows * cols; ++i) result(i / cols, i % cols) = values[i];
  return result;
}

bool is_finite(Number value) { return std::isfinite(value.real()) && std::isfinite(value.imag()); }

}  // namespace

Reference known(std::initializer_list<std::initializer_list<Number>> rows) { return Reference(rows); }

Reference column(std::initializer_list<Number> values) {
  return reshaped(std::vector(values), std::ssize(values), 1);
}

Reference joined(const std::vector<Reference>& blocks) {
  la::Index rows = 0;
  la::Index cols = 0;
  for (const Reference& block : blocks) {
    rows += block.rows();
    cols += block.cols();
  }
  Reference result = Reference::Zero(rows, cols);
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block)
    result.block(rows -= block->rows(), cols -= block->cols(), block->rows(), block->cols()) = *block;
  return result;
}

la::Index random_below(la::Index end) {
  return std::uniform_int_distribution<la::Index>(0, end - 1)(generator());
}

template <class T>
Reference Of<T>::random(la::Index rows, la::Index cols, double density) {
  std::uniform_real_distribution<double> unit(-1, 1);
  Reference result = Reference::Zero(rows, cols);
  for (Number& element : result.reshaped()) {
    if (density >= 1 || std::abs(unit(generator())) < density)
      element = number<T>(unit(generator()), unit(generator()));
  }
  return result;
}

template <class T>
std::vector<T> Of<T>::values(const Reference& reference, la::Layout layout) {
  std::vector<T> result;
  const Reference ordered = layout == la::Layout::col_major ? reference : Reference(reference.transpose());
  for (const Number value : ordered.reshaped()) result.push_back(number<T>(value.real(), value.imag()));
  return result;
}

template <class T>
la::Vector<T> Of<T>::vector(const Reference& reference) {
  return values(reference);
}

template <class T>
la::Matrix<T> Of<T>::matrix(const Reference& reference, la::Layout layout) {
  return {reference.rows(), reference.cols(), values(reference, layout), layout};
}

template <class T>
la::SparseMatrix<T> Of<T>::sparse(const Reference& reference) {
  la::Triplets<T> entries;
  for (la::Index j = 0; j < reference.cols(); ++j) {
    for (la::Index i = 0; i < reference.rows(); ++i) {
      if (reference(i, j) == 0.0) continue;
      entries.rows.push_back(i);
      entries.cols.push_back(j);
      entries.values.push_back(number<T>(reference(i, j).real(), reference(i, j).imag()));
    }
  }
  return la::SparseMatrix<T>::from_triplets(reference.rows(), reference.cols(), entries.rows, entries.cols,
                                            entries.values);
}

template <class T>
la::Blocks<T> Of<T>::blocks(const std::vector<Reference>& blocks, la::Layout layout) {
  std::vector<la::Index> sizes;
  std::vector<T> all;
  for (const Reference& block : blocks) {
    sizes.push_back(block.rows());
    for (const T value : values(block, layout)) all.push_back(value);
  }
  return la::Blocks<T>::from_sizes(sizes, all, layout);
}

template <class T>
Reference Of<T>::host(const la::Vector<T>& vector) {
  return reshaped(vector.to_host(), vector.size(), 1);
}

template <class T>
Reference Of<T>::host(const la::Matrix<T>& matrix) {
  return reshaped(matrix.to_host(), matrix.rows(), matrix.cols());
}

template <class T>
Reference Of<T>::host(const la::SparseMatrix<T>& matrix) {
  const la::Triplets<T> entries = matrix.to_coo();
  Reference result = Reference::Zero(matrix.rows(), matrix.cols());
  for (std::size_t k = 0; k < entries.values.size(); ++k) {
    if (k > 0 &&
        std::pair(entries.rows[k - 1], entries.cols[k - 1]) >= std::pair(entries.rows[k], entries.cols[k]))
      BOOST_FAIL("entry " << k << " is out of order");
    result(entries.rows[k], entries.cols[k]) = entries.values[k];
  }
  return result;
}

template <class T>
Reference Of<T>::host(const la::Blocks<T>& blocks) {
  std::vector<Reference> parts;
  parts.reserve(blocks.count());
  for (la::Index k = 0; k < blocks.count(); ++k)
    parts.push_back(reshaped(blocks[k].to_host(), blocks[k].rows(), blocks[k].cols()));
  return joined(parts);
}

template struct Of<float>;
template struct Of<double>;
template struct Of<std::complex<float>>;
template struct Of<std::complex<double>>;

boost::test_tools::assertion_result close(const Reference& actual, const Reference& expected,
                                          double tolerance) {
  boost::test_tools::assertion_result result(false);
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    result.message() << "the shape is " << actual.rows() << " x " << actual.cols() << ", not "
                     << expected.rows() << " x " << expected.cols();
    return result;
  }
  double largest = 0;
  for (const Number value : expected.reshaped())
    largest = is_finite(value) ? std::max(largest, std::abs(value)) : largest;
  for (la::Index j = 0; j < actual.cols(); ++j) {
    for (la::Index i = 0; i < actual.rows(); ++i) {
      if (is_finite(expected(i, j)) ? std::abs(actual(i, j) - expected(i, j)) <= tolerance * largest
                                    : !is_finite(actual(i, j)))
        continue;
      result.message() << "element (" << i << ", " << j << ") is " << actual(i, j) << ", not "
                       << expected(i, j);
      return result;
    }
  }
  return true;
}

boost::test_tools::assertion_result contains(const std::string& text, const std::string& words) {
  boost::test_tools::assertion_result result(text.find(words) != std::string::npos);
  result.message() << "the text is:\n" << text;
  return result;
}

Cost cost_of(const std::function<void()>& work) {
  const auto now = [] {
    const la::detail::Counters& counters = device().counters;
    return Cost{counters.launches, counters.waits, counters.allocations, counters.analyses,
                device().reserved_bytes()};
  };
  const Cost before = now();
  work();
  const Cost after = now();
  return {after.launches - before.launches, after.waits - before.waits,
          after.allocations - before.allocations, after.analyses - before.analyses,
          after.driver_bytes - before.driver_bytes};
}

la::Context planned_as_h100(la::Kernels kernels) {
  return la::detail::cpu_context({.name = "H100 (planned on the CPU)",
                                  .is_gpu = true,
                                  .prefers_vendor = kernels == la::Kernels::vendor,
                                  .multiprocessors = 132,
                                  .bytes_per_second = 3.35e12,
                                  .shared_bytes_per_block = 232448,
                                  .has_fast_tensor_cores = true});
}

la::Context planned_as_t4() {
  return la::detail::cpu_context({.name = "T4 (planned on the CPU)",
                                  .is_gpu = true,
                                  .multiprocessors = 40,
                                  .bytes_per_second = 3.2e11,
                                  .shared_bytes_per_block = 65536});
}

la::Context planned_as_a10() {
  return la::detail::cpu_context({.name = "A10 (planned on the CPU)",
                                  .is_gpu = true,
                                  .multiprocessors = 72,
                                  .bytes_per_second = 6e11,
                                  .shared_bytes_per_block = 101376});
}

la::Context own_kernels() {
  const la::detail::DeviceInfo& info = device().info();
  la::Context context = device().is_cuda() ? la::Context::cuda(0, nullptr, {la::Kernels::automatic})
                        : info.is_gpu && !info.prefers_vendor ? la::detail::cpu_context(info)
                                                              : planned_as_h100();
  state_of(context).device().hooks.wide_offsets = device().hooks.wide_offsets;
  return context;
}

std::string data_folder() {
  const char* folder = std::getenv("LACUNA_TEST_DATA");
  return folder != nullptr ? folder : "";
}

boost::test_tools::assertion_result has_gpu(boost::unit_test::test_unit_id /*test*/) {
  boost::test_tools::assertion_result result(device().is_cuda());
  result.message() << "it needs a GPU";
  return result;
}

boost::test_tools::assertion_result has_data(boost::unit_test::test_unit_id /*test*/) {
  boost::test_tools::assertion_result result(!data_folder().empty());
  result.message() << "it needs LACUNA_TEST_DATA";
  return result;
}

}  // namespace test

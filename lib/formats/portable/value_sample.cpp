#include <algorithm>
#include <array>

#include "formats/compact_format.hpp"
#include "formats/repeats.hpp"

namespace lacuna::detail {
namespace {

constexpr Index value_samples = 512;

struct Sample {
  std::uint64_t row_hash;
  std::uint64_t value_hash;
  bool is_symmetric;
  bool is_hermitian;
};

/// The rows come in runs, since a warp gains from a table only if its own rows repeat. Empty rows save
/// nothing.
template <class V>
Array<Sample> take_samples(Device& device, CsrView csr, CsrValues values) {
  return tabulate<Sample>(device, value_samples, [=] LACUNA_HD(Index i) {
    const Index row = static_cast<Index>((scramble(i / warp_lanes) % csr.rows + i % warp_lanes) % csr.rows);
    const auto entry = static_cast<Index>(scramble(i) % csr.nnz);
    const V value = values.load<V>(entry);
    const Index own_row = csr.row_of(entry);
    const Index image = csr.rows == csr.cols ? csr.find(csr.columns[entry], own_row) : -1;
    const V mirrored = values.load<V>(image < 0 ? entry : image);
    return Sample{csr.length(row) > 0 ? hash_of_row<V>(csr, values, row) : scramble(i), hash_of(value),
                  image >= 0 && same_value(value, mirrored),
                  image == entry || (image >= 0 && same_value(value, conjugate(mirrored)))};
  });
}

}  // namespace

ValueSample sample_values(Device& device, const MatrixValues& matrix) {
  const Array<Sample> taken = dispatch(
      matrix.dtype, [&]<class V>(V) { return take_samples<V>(device, matrix.pattern->csr, matrix.values); });
  std::array<Sample, value_samples> all{};
  device.transfer(all.data(), taken.data(), sizeof all);
  const auto repeats = [&](std::uint64_t Sample::*hash) {
    std::ranges::sort(all, {}, hash);
    Index distinct = 1;
    for (std::size_t k = 1; k < all.size(); ++k) distinct += all[k].*hash != all[k - 1].*hash ? 1 : 0;
    return 2 * distinct <= value_samples;
  };
  return {repeats(&Sample::row_hash), repeats(&Sample::value_hash),
          std::ranges::all_of(all, &Sample::is_symmetric),
          is_complex(matrix.dtype) && std::ranges::all_of(all, &Sample::is_hermitian)};
}

}  // namespace lacuna::detail

// For libFuzzer: any bytes are either refused with a ParseError, or survive a round trip. The readers
// recognise each format by its contents, so a sample of each is all that it needs.
#include <cstdlib>
#include <lacuna/lacuna.hpp>
#include <sstream>

namespace {

template <class Read>
void check(const std::string& bytes, Read read) {
  std::stringstream first;
  try {
    write(first, read(std::istringstream(bytes)));
  } catch (const lacuna::ParseError&) {
    return;
  }
  std::stringstream second;
  write(second, read(std::istringstream(first.str())));
  if (first.str() != second.str()) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  constexpr lacuna::ReadLimits limits{10'000};
  constexpr lacuna::ReadLimits none{std::numeric_limits<lacuna::Index>::max()};
  const std::string bytes(data, size);
  // Adding up duplicates can leave too few entries for the limit, so it holds for the first reading only.
  check(bytes, [&, is_first = true](std::istream&& in) mutable {
    return lacuna::read_sparse<std::complex<double>>(in, std::exchange(is_first, false) ? limits : none);
  });
  check(bytes,
        [&](std::istream&& in) { return lacuna::read_dense<float>(in, lacuna::Layout::row_major, limits); });
  check(bytes, [&](std::istream&& in) { return lacuna::read_vector<double>(in, limits); });
  check(bytes, [&](std::istream&& in) {
    return lacuna::read_dense<std::complex<double>>(
        in, lacuna::Layout::row_major,
        {limits.unlisted_elements, true, lacuna::StoredType::float128, lacuna::UpperTriangle::hermitian});
  });
  for (const bool symmetric : {false, true}) {
    check(bytes, [&, is_first = true](std::istream&& in) mutable {
      return std::exchange(is_first, false)
                 ? lacuna::read_edges<double>(in, {.symmetric = symmetric, .limits = limits})
                 : lacuna::read_sparse<double>(in, none);
    });
  }
  return 0;
}

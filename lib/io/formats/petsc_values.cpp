// Tells PETSc's scalar types of the same size apart by their values.
#include <bit>
#include <bitset>
#include <cmath>

#include "io/formats/petsc.hpp"

namespace lacuna::detail {
namespace {

std::uint64_t word_at(const BinaryArray& values, std::size_t k) {
  std::uint64_t word = 0;
  for (const char byte : std::string_view(values.bytes).substr(8 * k, 8))
    word = word << 8 | static_cast<unsigned char>(byte);
  return word;
}

/// The halves of 8-byte words, as two floats. A double's second half is the end of its significand, which as
/// a float comes within 2^8 of the first by a chance of 1 in 15. Repeated halves prove nothing, and count
/// once.
class FloatPairs {
 public:
  explicit FloatPairs(const BinaryArray& values) {
    for (std::size_t k = 0; k < values.bytes.size() / 8; ++k) {
      const std::uint64_t word = word_at(values, k);
      if (word << 32 == 0) continue;
      const int first = static_cast<int>(word >> 55 & 0xff);
      const int second = static_cast<int>(word >> 23 & 0xff);
      const bool is_alike =
          word << 1 >> 33 == 0 ? std::abs(second - 127) <= 8 : std::abs(first - second) <= 8;
      ++(is_alike ? alike_ : unlike_);
      if (!is_alike) continue;
      firsts_.set(word >> 48);
      seconds_.set(word >> 16 & 0xffff);
    }
  }

  bool has_second_halves() const { return alike_ + unlike_ > 0; }
  bool are_likely() const { return alike_ > unlike_; }
  /// Doubles pass by a chance of about 10^-8.
  bool are_certain() const { return alike_ >= 4 * unlike_ && lesser(firsts_.count(), seconds_.count()) >= 8; }

 private:
  Index alike_ = 0;
  Index unlike_ = 0;
  std::bitset<1 << 16> firsts_;
  std::bitset<1 << 16> seconds_;
};

/// For 8-byte words whose low halves are 0. A float and a zero, read as one double, give about the float's
/// eighth power: small integers become far-apart powers of 2, and other values fill all 21 bits.
bool look_like_real_floats(const BinaryArray& values) {
  int least = std::numeric_limits<int>::max();
  int most = 0;
  bool are_powers = true;
  for (Index k = 0; k < values.size(); ++k) {
    const std::uint64_t word = word_at(values, k);
    const auto value = std::bit_cast<double>(word);
    if (value == 0) continue;
    if ((word >> 32 & 3) != 0 && value != std::floor(value)) return true;
    are_powers &= word << 12 == 0;
    least = lesser(least, static_cast<int>(word >> 52 & 0x7ff));
    most = greater(most, static_cast<int>(word >> 52 & 0x7ff));
  }
  return are_powers && most - least >= 8;
}

/// As a complex double, a quadruple number has a real part near 2. Its imaginary part is 0 or has any
/// exponent.
bool look_like_quadruples(const BinaryArray& values, bool may_be_ours) {
  bool has_huge = false;
  bool has_tiny = false;
  bool are_near_two = true;
  bool has_fraction = false;
  for (Index k = 0; k < values.size(); ++k) {
    const double re = std::fabs(std::bit_cast<double>(word_at(values, 2 * k)));
    const double im = std::fabs(std::bit_cast<double>(word_at(values, 2 * k + 1)));
    if (re == 0 && im == 0) continue;
    if (!(re > 0x1p-16 && re < 0x1p16)) return false;  // As a quadruple, it is beyond 10^77 or its inverse.
    has_huge |= im > 0x1p200;
    has_tiny |= im > 0 && im < 0x1p-200;
    are_near_two &= im == 0 && re > 1 && re < 4;
    has_fraction |= std::fmod(re, 0.25) != 0;
  }
  return may_be_ours ? has_huge && has_tiny : has_huge || has_tiny || (are_near_two && has_fraction);
}

bool look_like_complex_floats(const BinaryArray& values, DType wanted, bool may_be_ours) {
  const FloatPairs pairs(values);
  if (may_be_ours) return pairs.are_certain();
  return pairs.has_second_halves() ? pairs.are_likely() : is_complex(wanted) || look_like_real_floats(values);
}

}  // namespace

void check_petsc_values(const BinaryArray& values, DType wanted, bool may_be_ours) {
  if (values.type.bytes == 8 &&
      (wanted == DType::c64 || look_like_complex_floats(values, wanted, may_be_ours)))
    fail<ParseError>(values.name,
                     ": each value has 8 bytes, and PETSc doesn't record whether that is a double or a "
                     "complex float; set the option petsc_values to float64 or complex64");
  if (values.type.bytes == 16 && look_like_quadruples(values, may_be_ours))
    fail<ParseError>(values.name,
                     ": each value has 16 bytes, and PETSc doesn't record whether that is a complex double "
                     "or a quadruple; set the option petsc_values to complex128 or float128");
}

bool are_clearly_floats(const BinaryArray& values) { return FloatPairs(values).are_certain(); }

}  // namespace lacuna::detail

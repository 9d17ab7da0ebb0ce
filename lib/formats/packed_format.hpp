#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "formats/matrix_facts.hpp"
#include "lacuna/kernels/spmv.hpp"
#include "storage/pattern.hpp"

// The interface of every format but CSR, in which all matrices are stored.
namespace lacuna::detail {

/// What a product would cost in some format.
struct FormatCost {
  Footprint footprint;
  Index scattered_gathers;  // Reads of x that no cache serves.
  double efficiency;        // The share of the memory's bandwidth that its kernel reaches.
};

/// One pattern's index arrays in some format. Matrices with that pattern share them.
class PackedPattern {
 public:
  virtual ~PackedPattern() = default;

  /// With padding.
  virtual Index value_count() const = 0;

  /// Fills `values` from those in CSR order.
  virtual void refresh(Device& device, const CsrView& csr, DType dtype, void* values,
                       const CsrValues& source) const = 0;
  virtual FormatView view(const CsrView& csr, const void* values) const = 0;
};

class PackedFormat {
 public:
  virtual ~PackedFormat() = default;

  virtual Format id() const = 0;

  /// What explain() and profilers call its product with a vector.
  virtual const char* kernel_name() const = 0;
  virtual bool multiplies_matrices() const { return false; }

  // These three are given facts with an analysis.
  virtual FormatCost cost(const MatrixFacts& facts) const = 0;
  /// Whether the planner should consider it. set_format() may pin it regardless.
  virtual bool is_candidate(const MatrixFacts& facts) const = 0;
  /// Why it was chosen, in a sentence. `share` is a possible start of that sentence, which compares its bytes
  /// with CSR's.
  virtual std::string advantage(const MatrixFacts& facts, const std::string& share) const = 0;

  /// Cached with the pattern.
  virtual std::shared_ptr<const PackedPattern> build(const PatternPtr& pattern) const = 0;
};

const PackedFormat& sliced_format();
const PackedFormat& block_format();

/// Of two that cost the same, the earlier wins.
inline auto packed_formats() { return std::array{&sliced_format(), &block_format()}; }

inline const PackedFormat& packed_format(Format id) {
  const auto all = packed_formats();
  return **std::find_if(all.begin(), all.end(),
                        [&](const PackedFormat* format) { return format->id() == id; });
}

}  // namespace lacuna::detail

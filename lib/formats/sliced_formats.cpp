// The sliced format, and the block format, which is slices with one index for each dense block.
#include "base/message.hpp"
#include "formats/packed_format.hpp"
#include "formats/slicing.hpp"

namespace lacuna::detail {
namespace {

// A share of the memory bandwidth: on an H100, slices reach 2880 GB/s on a mesh.
constexpr double sliced_efficiency = 0.86;

/// The template argument gives each format a place of its own in the pattern's caches.
template <Format Id>
class SlicedPattern final : public PackedPattern {
 public:
  explicit SlicedPattern(SlicedLayout layout) : layout_(std::move(layout)) {}

  const SlicedLayout& layout() const { return layout_; }
  Index value_count() const override { return layout_.value_count; }
  void refresh(Device& device, const CsrView& csr, DType dtype, void* values,
               const CsrValues& source) const override {
    pack_values(device, layout_.view(values), csr, dtype, source);
  }
  FormatView view(const CsrView& csr, const void* values) const override {
    return SlicedMatrix{csr, {values}, layout_.view(values)};
  }

 private:
  SlicedLayout layout_;
};

template <Format Id>
std::shared_ptr<const SlicedPattern<Id>> sliced_pattern(const PatternPtr& pattern) {
  return cached<SlicedPattern<Id>>(
      pattern, [&] { return build_layout(pattern->device(), pattern->csr, *slicing_of(pattern), Id); });
}

template <Format Id>
class Slices : public PackedFormat {
 public:
  Format id() const override { return Id; }
  bool multiplies_matrices() const override { return true; }

  bool is_candidate(const MatrixFacts& facts) const override {
    const Analysis& analysis = *facts.analysis;
    if (Id == Format::block && analysis.block_size == 1) return false;
    // Long rows gain nothing from slices, and the CSR kernel balances them better.
    // Hot columns of 16 bytes leave too little first-level cache: R-MAT takes 426 or more, and 394 in CSR.
    return analysis.hot_entries > 0 ? facts.dtype != DType::c128 : 2 * analysis.long_entries <= facts.nnz;
  }

  std::shared_ptr<const PackedPattern> build(const PatternPtr& pattern) const override {
    return sliced_pattern<Id>(pattern);
  }
};

class SlicedFormat final : public Slices<Format::sliced> {
 public:
  const char* kernel_name() const override { return "sliced SpMV"; }

  FormatCost cost(const MatrixFacts& facts) const override {
    const Analysis& analysis = *facts.analysis;
    return {analysis.sliced, analysis.scattered_entries + analysis.long_entries - analysis.hot_entries,
            sliced_efficiency};
  }

  std::string advantage(const MatrixFacts& facts, const std::string& share) const override {
    const Analysis& analysis = *facts.analysis;
    if (analysis.hot_entries > 0) {
      return text("About ", percent(analysis.hot_entries, facts.nnz),
                  " of the entries are in a few hot columns, whose part of x stays in shared memory.");
    }
    const Index narrow =
        facts.nnz - analysis.long_entries - analysis.diagonal_entries - analysis.scattered_entries;
    return text(share, ": ", percent(analysis.diagonal_entries, facts.nnz),
                " of the entries share offset patterns, and ", percent(narrow, facts.nnz),
                " have 16-bit offsets.");
  }
};

class BlockFormat final : public Slices<Format::block> {
 public:
  const char* kernel_name() const override { return "block SpMV"; }

  FormatCost cost(const MatrixFacts& facts) const override {
    const Analysis& analysis = *facts.analysis;
    return {analysis.block, analysis.scattered_entries + analysis.long_entries, sliced_efficiency};
  }

  std::string advantage(const MatrixFacts& facts, const std::string& share) const override {
    const int size = facts.analysis->block_size;
    return text(share, ", with one index for each ", size, " x ", size, " block.");
  }
};

}  // namespace

std::shared_ptr<const SlicedLayout> layout_of(const PatternPtr& pattern, Format format) {
  const auto inside = [](const auto& made) {
    return std::shared_ptr<const SlicedLayout>(made, &made->layout());
  };
  return format == Format::block ? inside(sliced_pattern<Format::block>(pattern))
                                 : inside(sliced_pattern<Format::sliced>(pattern));
}

// Never destroyed, so that they outlive static matrices.
const PackedFormat& sliced_format() {
  static const auto* const format = new SlicedFormat;
  return *format;
}

const PackedFormat& block_format() {
  static const auto* const format = new BlockFormat;
  return *format;
}

}  // namespace lacuna::detail

#pragma once

#include <optional>
#include <string>

#include "formats/matrix_facts.hpp"

namespace lacuna::detail {

// On an H100, analysis and packing take 530 to 980 microseconds where a product then saves 35 to 100.
inline constexpr Index products_before_layout = 16;

enum class FormatReason : std::uint8_t {
  pinned,
  temporary,
  host,
  small,
  wrapped,
  little_reuse,
  changing_values,
  capturing,
  foreign_graph,
  no_memory,
  too_large,
  irregular,
  fewest_bytes
};

struct FormatChoice {
  Format format = Format::csr;
  bool copies_values = false;  // Only a transpose has a copy in CSR order.
  FormatReason reason = FormatReason::temporary;
  int lanes = 0;           // To a row, if the rows are all short.
  Index reuse_needed = 0;  // In products, if the reason is `little_reuse`.
};

/// Everything that a plan takes from a matrix's changing facts. A plan stays valid while this is unchanged.
struct FormatKey {
  std::optional<Format> format;  // None if it awaits an analysis.
  bool copies_values = false;
  bool copies_csr_values = false;
  bool is_analysed = false;
  int lanes = 0;

  bool operator==(const FormatKey&) const = default;
};

FormatKey format_key_of(const MatrixFacts& facts, const DeviceInfo& device);

/// Whether choose_format needs an analysis that the facts lack.
bool wants_analysis(const MatrixFacts& facts, const DeviceInfo& device);

/// Whether it is time to look for a compact format.
bool wants_compact(const MatrixFacts& facts, const DeviceInfo& device);

bool wants_longest_row(const MatrixFacts& facts, const DeviceInfo& device);

FormatChoice choose_format(const MatrixFacts& facts, const DeviceInfo& device);

/// The best format by the analysis alone, whether or not the matrix is used often enough to pay for it.
FormatChoice best_for_pattern(const MatrixFacts& facts, const DeviceInfo& device);

/// For a product with a dense matrix, which reads CSR order.
FormatChoice choose_csr_values(const MatrixFacts& facts);

/// The bytes of the matrix that one product reads.
Index matrix_bytes(const MatrixFacts& facts, Format format);

/// What explain() and profilers call a product with a vector.
const char* kernel_name_of(Format format);

std::string reason_for(const FormatChoice& choice, const MatrixFacts& facts);

}  // namespace lacuna::detail

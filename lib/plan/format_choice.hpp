#pragma once

#include <optional>
#include <string>

#include "core/device.hpp"
#include "lacuna/data/sparse_state.hpp"
#include "plan/analysis.hpp"

namespace lacuna::detail {

/// What the user asked for through optimize() and set_format().
struct LayoutPolicy {
  Format format = Format::automatic;
  bool fixed = false;
};

/// A sparse matrix in one orientation, as the planner sees it.
struct MatrixFacts {
  Index rows = 0;
  Index cols = 0;
  Index nnz = -1;  // Unknown for a temporary.
  DType dtype = DType::f64;
  bool transposed = false;
  bool is_temporary = true;
  bool is_wrapped = false;
  bool short_of_memory = false;
  bool capturing = false;
  LayoutPolicy policy;
  Index products = 0;
  Index products_per_values = 0;  // With these values or the ones before, whichever is more.
  std::optional<Format> built;
  bool built_is_current = false;
  std::optional<Analysis> analysis;
  RowFacts row_facts;  // Gathered only for a product with a dense matrix.
};

enum class FormatReason : std::uint8_t {
  pinned,
  temporary,
  host,
  small,
  wrapped,
  little_reuse,
  changing_values,
  capturing,
  no_memory,
  too_large,
  irregular,
  fewest_bytes
};

struct FormatChoice {
  Format format = Format::csr;
  bool copies_values = false;  // Only a transpose has a copy in CSR order.
  FormatReason reason = FormatReason::temporary;
};

/// Whether choose_format needs an analysis that the facts lack.
bool wants_analysis(const MatrixFacts& facts, const DeviceInfo& device);

FormatChoice choose_format(const MatrixFacts& facts, const DeviceInfo& device);

/// For a product with a dense matrix, which reads CSR order.
FormatChoice choose_csr_values(const MatrixFacts& facts);

/// The bytes of the matrix that one product reads.
Index matrix_bytes(const MatrixFacts& facts, Format format);

std::string reason_for(const FormatChoice& choice, const MatrixFacts& facts);

}  // namespace lacuna::detail

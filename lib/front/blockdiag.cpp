#include "lacuna/front/blockdiag.hpp"

#include "dynamic/statements.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

SparsePtr join_along_diagonal(DType dtype, std::vector<SparsePtr> parts) {
  // Planning a statement takes the square of its operands' count, so a long list is joined in groups.
  constexpr Index group = 128;
  if (parts.empty()) return sparse_zero(current_device(), dtype, 0, 0);
  do {
    std::vector<SparsePtr> joined;
    for (Index first = 0; first < std::ssize(parts); first += group) {
      const auto end = parts.begin() + lesser<Index>(first + group, std::ssize(parts));
      joined.push_back(formed({Op::join_diagonal, {parts.begin() + first, end}}, dtype));
    }
    parts = std::move(joined);
  } while (parts.size() > 1);
  return parts.front();
}

}  // namespace lacuna::detail

#pragma once

#include <cmath>
#include <optional>

#include "lacuna/front/algebra.hpp"
#include "lacuna/front/structure.hpp"

namespace lacuna {

/// Each row's exponentials over their sum. Of a sparse matrix, only the stored entries take part. A score of
/// minus infinity gets 0, even if the row has no other.
template <detail::AnyMatrix E>
auto row_softmax(const E& scores) {
  return detail::make_node<detail::Op::row_softmax>(detail::NoPayload{}, scores);
}

struct AttentionOptions {
  Index heads = 1;                   // Each takes an equal run of the columns of Q, K, V and the result.
  std::optional<double> scale = {};  // By default, 1 over the square root of a head's columns in Q.
};

/// For each head, row_softmax(scale * hadamard(spones(A), Q * transpose(K))) * V, and all in one kernel.
template <SparseExpression A, MatrixExpression Q, MatrixExpression K, MatrixExpression V>
auto attention(const A& graph, const Q& queries, const K& keys, const V& values,
               const AttentionOptions& options = {}) {
  const Index depth = detail::greater<Index>(queries.cols() / detail::greater<Index>(options.heads, 1), 1);
  return detail::make_node<detail::Op::attention>(
      options.heads, real(spones(graph)), queries, transpose(keys), values,
      options.scale.value_or(1 / std::sqrt(static_cast<double>(depth))));
}

}  // namespace lacuna

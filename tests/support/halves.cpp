#include "support/halves.hpp"

namespace test {

AttentionReference::AttentionReference(const SparseReference& pattern, const Reference& q, const Reference& k,
                                       const Reference& v, double scale, const Reference& gradient)
    : result(Reference::Zero(q.rows(), v.cols())), by_queries(0 * q), by_keys(0 * k), by_values(0 * v) {
  for (la::Index i = 0; i < pattern.rows(); ++i) {
    const std::span cols(pattern.innerIndexPtr() + pattern.outerIndexPtr()[i],
                         pattern.innerIndexPtr() + pattern.outerIndexPtr()[i + 1]);
    if (cols.empty()) continue;
    Eigen::ArrayXd weights(cols.size());
    for (la::Index n = 0; n < weights.size(); ++n) weights(n) = scale * q.row(i).dot(k.row(cols[n])).real();
    weights = (weights - weights.maxCoeff()).exp();
    weights /= weights.sum();
    for (la::Index n = 0; n < weights.size(); ++n) result.row(i) += weights(n) * v.row(cols[n]);
    for (la::Index n = 0; n < weights.size() && gradient.size() > 0; ++n) {
      const Number slope = scale * weights(n) * gradient.row(i).dot(v.row(cols[n]) - result.row(i));
      by_queries.row(i) += slope * k.row(cols[n]);
      by_keys.row(cols[n]) += slope * q.row(i);
      by_values.row(cols[n]) += weights(n) * gradient.row(i);
    }
  }
}

}  // namespace test

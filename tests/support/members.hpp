#pragma once

#include "support/support.hpp"

namespace test {

/// Its pattern has each entry that any member has.
template <class T>
la::SparseBlocks<T> sparse_blocks(const std::vector<Reference>& members) {
  Eigen::MatrixXd sizes = Eigen::MatrixXd::Zero(members.front().rows(), members.front().cols());
  for (const Reference& member : members) sizes += (member.array() != Number(0)).cast<double>().matrix();
  const la::SparseMatrix<T> pattern = Of<T>::sparse(sizes.cast<Number>());
  const la::Triplets<T> places = pattern.to_coo();
  Reference values(std::ssize(members), pattern.nnz());
  for (la::Index k = 0; k < values.rows(); ++k) {
    for (la::Index entry = 0; entry < values.cols(); ++entry)
      values(k, entry) = members[k](places.rows[entry], places.cols[entry]);
  }
  return {pattern, Of<T>::matrix(values)};
}

/// They have one pattern, and each row's diagonal entry outweighs its others.
template <class T>
std::vector<Reference> dominant_members(la::Index count, const Reference& pattern) {
  std::vector<Reference> members;
  for (la::Index k = 0; k < count; ++k) {
    Reference member =
        (pattern.array() != Number(0)).select(Of<T>::random(pattern.rows(), pattern.cols()), 0);
    member.diagonal().setZero();
    member.diagonal() = (member.cwiseAbs().rowwise().sum().array().ceil() + 1).cast<Number>();
    members.push_back(member);
  }
  return members;
}

}  // namespace test

#pragma once

#include <lacuna/mpi.hpp>

#include "support/meshes.hpp"

// All ranks draw the same random numbers, so each can make the whole of a small problem as its reference.
namespace test {

inline int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int rank_count() {
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  return count;
}

inline bool is_last_rank() { return own_rank() == rank_count() - 1; }

/// The ranks' shares are as 2 : 0 : 1 : 0 : 3, and again, turned by `shift`. Each is a multiple of `unit`.
inline la::Partition uneven(la::Index size, int shift = 0, la::Index unit = 1) {
  const auto weight_before = [&](int end) {
    la::Index sum = 0;
    for (int rank = 0; rank < end; ++rank)
      sum += rank_count() == 1 ? 1 : std::array{2, 0, 1, 0, 3}.at((rank + shift) % 5);
    return sum;
  };
  const auto start = [&](int rank) {
    return size / unit * weight_before(rank) / weight_before(rank_count()) * unit;
  };
  return {MPI_COMM_WORLD, start(own_rank() + 1) - start(own_rank())};
}

inline Reference own_rows(const Reference& whole, const la::Partition& rows) {
  return whole.middleRows(rows.first(), rows.local_size());
}

template <class T>
la::DistributedVector<T> spread(const Reference& whole, const la::Partition& rows) {
  return {rows, Of<T>::vector(own_rows(whole, rows))};
}

/// Whether this rank's part is right, on the scale of the whole.
template <la::DistributedExpression E>
boost::test_tools::assertion_result has_part_of(const E& expression, const Reference& whole,
                                                double tolerance = 0) {
  using T = typename E::value_type;
  const la::DistributedVector<T> value = expression;
  if (value.size() != whole.rows()) return close(Reference::Zero(value.size(), 1), whole, 0);
  Reference with_own_part = whole;
  with_own_part.middleRows(value.partition().first(), value.local().size()) = host(value.local());
  return close(with_own_part, whole, tolerance > 0 ? tolerance : 100 * epsilon<T>);
}

}  // namespace test

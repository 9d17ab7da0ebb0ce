#pragma once

#include "mpi/vectors.hpp"

namespace lacuna::detail {

/// A rank's ghosts are the elements of other ranks that its rows need. This moves them, between neighbours
/// only.
class Halo {
 public:
  /// Consecutive elements of a list that one other rank has or needs.
  struct Neighbour {
    int rank;
    Index first;
    Index count;
  };

  /// All ranks call it, each with the ascending global numbers of its ghosts.
  Halo(PartitionPtr partition, std::vector<Index> ghosts);

  const std::vector<Index>& ghosts() const { return ghosts_; }

  /// The own elements that others need, and who needs which.
  const std::vector<Index>& shared() const { return shared_; }
  const Selection& shared_selection() const { return shared_selection_; }
  const std::vector<Neighbour>& readers() const { return outward_.neighbours; }

  /// The ghosts of a vector, until the next call. `meanwhile` runs while the messages are under way.
  AnyVector fetch(
      const AnyVector& own, const std::function<void()>& meanwhile = [] {});

  /// The reverse: adds a value for each ghost to its owner's `sums`, which `meanwhile` sets.
  void add_to_owners(const AnyExpression& values, const AnyVector& sums,
                     const std::function<void()>& meanwhile);

  /// The own elements, followed by the ghosts.
  AnyVector extended(const AnyVector& own);

 private:
  struct Side {
    std::vector<Neighbour> neighbours;
    Index count = 0;
    BufferPtr buffer;
    std::shared_ptr<char> pinned;  // Null on the CPU, where MPI uses the buffer itself.

    void allocate();
    AnyVector vector(DType dtype) const;
    char* for_mpi() const;
  };

  void transfer(const Side& from, const Side& to, DType dtype, const std::function<void()>& meanwhile);

  PartitionPtr partition_;
  std::vector<Index> ghosts_;
  std::vector<Index> shared_;
  Selection shared_selection_;
  Side inward_;
  Side outward_;
};

inline Selections rows_only(const Selection& rows) { return {rows, selection_of(Selector(all))}; }

}  // namespace lacuna::detail

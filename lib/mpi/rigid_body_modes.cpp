#include "base/message.hpp"
#include "lacuna/mpi/solver.hpp"
#include "lacuna/solve/multigrid.hpp"
#include "mpi/vectors.hpp"
#include "solve/multigrid/coarsening/near_null_space.hpp"

namespace lacuna::detail {

DensePtr distributed_rigid_body_modes(const Partition& ranks, const DensePtr& own_points) {
  DensePtr modes;
  ranks.together([&] {
    const Extents extents = rigid_body_extents(*own_points);
    if (extents.rows != ranks.local_size())
      fail<ShapeError>("rigid_body_modes: the rank has ", ranks.local_size(), " rows, but its points have ",
                       extents.rows, " coordinates");
    constexpr Index most_axes = 3;
    std::vector<RankPart> sums(most_axes, {ReduceOp::sum, 0});
    for (Index axis = 0; axis < own_points->cols; ++axis)
      sums[axis].value = reduced(ReduceOp::sum, AnyVector(dense_part(*own_points, all, axis)));
    state_of(ranks)->communicator->combine(sums);
    std::string centre;
    for (const RankPart& sum : sums)
      pack(centre,
           sum.value.real() / static_cast<double>(greater<Index>(ranks.size() / own_points->cols, 1)));
    modes =
        dense_allocated(current_device(), own_points->dtype, extents.rows, extents.cols, Layout::row_major);
    set_modes_about(device_vector(DType::f64, centre), own_points, modes);
  });
  return modes;
}

}  // namespace lacuna::detail

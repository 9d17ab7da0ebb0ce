#include "base/message.hpp"
#include "lacuna/solve/multigrid.hpp"
#include "solve/multigrid/coarsening/near_null_space.hpp"
#include "solve/system/wide_values.hpp"
#include "storage/observer.hpp"

namespace lacuna::detail {
namespace {

void fill_rigid_modes(Device& device, const DenseState& points, const double* centre,
                      const DenseState& modes) {
  const Strided in = strided(points);
  const Strided out = strided(modes);
  const DType dtype = points.dtype;
  const Index axes = points.cols;
  const Index count = modes.cols;
  for_each(device, modes.rows * count, [=] LACUNA_HD(Index element) {
    const Index row = element / count;
    const Index mode = element % count;
    const Index axis = row % axes;
    // A rotation turns one axis towards the next.
    const Index from = mode - axes;
    const Index to = (from + 1) % axes;
    const auto coordinate = [&](Index k) { return load_as<double>(in, dtype, {row / axes, k}) - centre[k]; };
    const double value = mode < axes    ? (mode == axis ? 1 : 0)
                         : axis == from ? -coordinate(to)
                         : axis == to   ? coordinate(from)
                                        : 0;
    store_as(out, dtype, {row, mode}, value);
  });
}

}  // namespace

void set_rigid_body_modes(const DensePtr& points, const DensePtr& modes) {
  if (Observer* observer = active_observer()) observer->expose(*points, false);
  const AnyExpression columns = adjoint({Kind::matrix, points});
  const AnyVector shares(dense_filled(DType::f64, points->rows, 1, Layout::row_major,
                                      1 / static_cast<double>(greater<Index>(points->rows, 1))));
  set_modes_about(vector_of(columns * shares, points->cols), points, modes);
}

void set_modes_about(const AnyVector& centre, const DensePtr& points, const DensePtr& modes) {
  fill_rigid_modes(current_device(), *points, doubles_of(centre), *modes);
}

Extents rigid_body_extents(const DenseState& points) {
  if (points.cols != 2 && points.cols != 3)
    fail<ShapeError>("rigid_body_modes: the points are ", points.rows, " x ", points.cols,
                     ", but need a row for each node, and 2 or 3 columns");
  return {points.rows * points.cols, points.cols == 2 ? 3 : 6};
}

}  // namespace lacuna::detail

// The derivatives of row_softmax and of attention.
#include "backend/attention.hpp"

#include "derivative/stored_operands.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

bool divides(const AnyExpression& node) { return node.operands()[4].op() == Op::divide; }

/// The factor of the scores, or their divisor.
const AnyExpression& scale_of(const AnyExpression& node) {
  return divides(node) ? node.operands()[4].operands()[1] : node.operands()[4];
}

/// Each head as its statement, whose ordinary rules store a few numbers for each entry.
void pull_each_head(Pullback& pull, const AnyExpression& node, const AnyExpression& gradient) {
  const auto operands = node.operands();
  const Index heads = std::get<Index>(node.payload());
  for (Index head = 0; head < heads; ++head) {
    const auto part_of = [&](const AnyExpression& matrix) {
      const Index width = matrix.cols() / heads;
      return heads == 1 ? matrix : select(matrix, {{true, {}, {}}, {false, {head * width, width, 1}, {}}});
    };
    const AnyExpression products = part_of(operands[1]) * transpose(part_of(transpose(operands[2])));
    const AnyExpression sampled = hadamard(cast(operands[0], node.dtype()), products);
    const AnyExpression scores = divides(node) ? sampled / scale_of(node) : scale_of(node) * sampled;
    pull(AnyExpression(Op::row_softmax, {scores}) * part_of(operands[3]), part_of(gradient));
  }
}

bool is_all_ones(const AnyExpression& mask) {
  return mask.op() == Op::spones ||
         ((mask.op() == Op::cast || mask.op() == Op::real) && is_all_ones(mask.operands().front()));
}

}  // namespace

void pull_softmax(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const AnyExpression weights = stored(node);
  if (node.kind() == Kind::matrix) {
    const AnyExpression slopes = stored(gradient.dense_for(node));
    const AnyExpression means = stored(row_sums(hadamard(weights, slopes)));
    return pull(node.operands().front(),
                hadamard(weights, slopes - transpose({Op::repeat_rows, {means}, node.cols()})));
  }
  const Entries entries(weights);
  const AnyExpression slopes = entries.matrix_with(fitted(entries.values_of(gradient.whole()), node.dtype()));
  const AnyExpression means = stored(row_sums(hadamard(weights, slopes)));
  const AnyExpression centred =
      entries.values_of(slopes) - entries.values_of(diagonal_matrix(means) * spones(weights));
  pull(node.operands().front(), entries.matrix_with(hadamard(entries.values_of(weights), centred)));
}

void pull_attention(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const auto operands = node.operands();
  const AnyExpression& mask = operands[0];
  const AnyExpression& scale = scale_of(node);
  const AnyExpression given = stored_gradient(node, gradient);
  // A second derivative needs statements to follow.
  if (active_observer() != nullptr || pull.depends(mask) || pull.depends(scale))
    return pull_each_head(pull, node, given);

  const Entries entries(mask);
  Attention job{entries.pattern(),
                nullptr,
                {},
                divides(node),
                std::get<Index>(node.payload()),
                dense_state_of(operands[1]),
                transposed(dense_state_of(operands[2])),
                dense_state_of(operands[3])};
  DenseState incoming = dense_state_of(given);
  const std::array matrices{&job.queries, &job.keys, &job.values, &incoming};
  const bool keeps_type =
      arithmetic_type_of(incoming.dtype) == node.dtype() &&
      std::ranges::count(matrices, incoming.dtype, &DenseState::dtype) == std::ssize(matrices);
  const DType dtype = keeps_type ? incoming.dtype : node.dtype();
  for (DenseState* matrix : matrices) give_whole_rows(*matrix, dtype);
  const DensePtr weights =
      is_all_ones(mask) ? nullptr : values_in(stored(cast(entries.values_of(mask), node.dtype())));
  const DensePtr factor =
      scale.kind() == Kind::number ? nullptr : values_in(stored(cast(scale, node.dtype())));
  job.weights = weights ? weights->data : nullptr;
  job.scale =
      factor ? Multiplier{{}, factor->data} : Multiplier{std::get<std::complex<double>>(scale.payload())};

  const AnyExpression& turned = operands[2];
  const AnyExpression keys = turned.op() == Op::transpose ? turned.operands().front() : transpose(turned);
  Device& device = current_device();
  const std::array found{GradientMemory(pull, operands[1], dtype), GradientMemory(pull, keys, dtype),
                         GradientMemory(pull, operands[3], dtype)};
  {
    QueueSet queues(device);
    queues.add(job.pattern->offsets);
    for (const DenseState* matrix : matrices) queues.add(matrix->buffer);
    for (const DensePtr& array : {weights, factor}) queues.add(array ? array->buffer : nullptr);
    const QueueLock lock(std::move(queues));
    device.submit(
        attend_backwards(device, job, incoming, {found[0].state(), found[1].state(), found[2].state()}));
  }
  for (const GradientMemory& memory : found) memory.pass_on(pull);
}

}  // namespace lacuna::detail::derivative

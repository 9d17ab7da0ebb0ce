// Writes to a sparse matrix. The pattern grows first if it must, in new storage, so a refusal changes
// nothing.
#include "storage/sparse_writes.hpp"

#include "base/message.hpp"
#include "dynamic/statements.hpp"
#include "lacuna/front/selection.hpp"
#include "storage/observer.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse_algebra.hpp"

namespace lacuna::detail {
namespace {

Lookup entries_of(const SparseState& matrix) {
  return {matrix.pattern->csr, strided(*matrix.values), matrix.dtype()};
}

/// Runs the task that `prepare` gives for the matrix, with these entries added to it.
void write_with(const SparsePtr& matrix, const SymbolicKey& key, const std::function<PatternPtr()>& wanted,
                const std::function<Task(const SparseState&)>& prepare) {
  Device& device = current_device();
  const PatternPtr grown =
      !wanted ? matrix->pattern
              : symbolic_result(device, key, [&] {
                  return SymbolicResult{unite(device, std::array{matrix->pattern, wanted()}).pattern};
                }).pattern;
  if (grown->csr.nnz == matrix->pattern->csr.nnz) {
    const Task write = prepare(*matrix);
    return update_values(device, matrix, [&](const DensePtr& /*values*/) { device.submit(write); });
  }
  device.require_not_capturing("give a matrix another pattern");
  if (matrix->is_view)
    fail<ShapeError>("assignment: a wrapped matrix can't gain entries, and lacks ",
                     grown->csr.nnz - matrix->pattern->csr.nnz, " of these");
  const SparsePtr larger =
      make_sparse(grown, dense_allocated(device, matrix->dtype(), grown->csr.nnz, 1, Layout::row_major));
  const Task write = prepare(*larger);
  sample(device, grown->csr, *larger->values, entries_of(*matrix));
  write();
  take_over(*matrix, *larger);
}

/// Without a source, the stored entries become 0.
void write_selection(const SparsePtr& matrix, const Selections& chosen, const SparsePtr& source, bool adds) {
  Device& device = current_device();
  QueueSet queues = queues_of(device, *matrix);
  SymbolicKey key{Derivation::written, {}, {}, {matrix->pattern}};
  if (source) {
    add_buffers(queues, *source);
    key.operands.push_back(source->pattern);
  }
  for (const Selection* part : {&chosen.rows, &chosen.cols}) {
    add_buffers(queues, *part);
    key.numbers.insert(key.numbers.end(),
                       {part->range.first, part->range.count, part->list ? 0 : part->range.step});
    if (part->list) key.lists.push_back(part->list);
  }
  const QueueLock lock(std::move(queues));
  const auto reached = [&] {
    return reached_entries(device, matrix->rows, matrix->cols, chosen, source->pattern->csr);
  };
  const Lookup values = source ? entries_of(*source) : Lookup{};
  write_with(matrix, key, source ? std::function(reached) : nullptr, [&](const SparseState& target) {
    return write_entries(device, target, chosen, source ? &values : nullptr, adds);
  });
}

/// A sparse matrix with an entry for each element.
SparsePtr stored_in_full(const DensePtr& block) {
  Device& device = current_device();
  const QueueLock lock(device);
  const PatternPtr full = symbolic_result(device, {Derivation::full, {block->rows, block->cols}}, [&] {
                            return SymbolicResult{full_pattern(device, block->rows, block->cols)};
                          }).pattern;
  return make_sparse(full, std::make_shared<DenseState>(
                               DenseState{block->buffer, block->data, full->csr.nnz, 1, 1, 1, block->dtype}));
}

}  // namespace

void evaluate_selected(const Tree& tree, const SparsePtr& destination, const Selections& given,
                       Combine combine) {
  if (!destination) fail<Error>("assignment: this selection was moved from, and has no elements");
  if (Observer* observer = active_observer())
    return observer->write(tree, {destination, given, combine},
                           [&](const Tree& own) { evaluate_selected(own, destination, given, combine); });
  const Selections chosen{given.rows.within(destination->rows, "row"),
                          given.cols.within(destination->cols, "column")};
  const Index rows = chosen.rows.range.count;
  const Index cols = chosen.cols.range.count;
  const TreeNode& root = tree.root();
  const DType dtype = arithmetic_type_of(destination->dtype());
  const bool adds = combine == Combine::add;
  if (is_array(root.kind) && (root.rows != rows || root.cols != cols))
    fail<ShapeError>("assignment: a selection of ", rows, " x ", cols, " can't take a result of ", root.rows,
                     " x ", root.cols);
  const bool is_zero = root.kind == Kind::number && root.number() == 0.0;
  if (rows * cols == 0 || (is_zero && adds)) return;
  SparsePtr source;
  if (root.kind == Kind::sparse) {
    evaluate(tree, source = sparse_shape(dtype, 0, 0));
  } else if (!is_zero) {
    const DensePtr block = dense_allocated(current_device(), dtype, rows, cols, Layout::row_major);
    is_array(root.kind) ? evaluate(tree, block)
                        : evaluate_selected(tree, block, {{true, {}, {}}, {true, {}, {}}}, Combine::replace);
    source = stored_in_full(block);
  }
  write_selection(destination, chosen, source, adds);
}

void set_entry(const SparsePtr& matrix, Index row, Index col, std::complex<double> value) {
  if (Observer* observer = active_observer())
    return observer->write(TreeOf(value),
                           {matrix, Selections{{false, {row, 1, 1}, {}}, {false, {col, 1, 1}, {}}}},
                           [&](const Tree& /*own*/) { set_entry(matrix, row, col, value); });
  current_device().require_not_capturing("wait to find an entry");
  if (const Index entry = find_entry(*matrix, row, col); entry >= 0)
    return update_values(current_device(), matrix, [&](const DensePtr& values) {
      fill_dense(dense_element(*values, entry, 0), value);
    });
  write_selection(matrix, {{false, {row, 1, 1}, {}}, {false, {col, 1, 1}, {}}},
                  stored_in_full(dense_filled(matrix->dtype(), 1, 1, Layout::row_major, value)), false);
}

void set_diagonal(const SparsePtr& matrix, const DenseState& values) {
  const Index length = lesser(matrix->rows, matrix->cols);
  if (values.rows != length)
    fail<ShapeError>("set_diagonal: the diagonal has ", length, " elements, but there are ", values.rows,
                     " values");
  if (length == 0) return;
  if (Observer* observer = active_observer())
    return observer->write(TreeOf(AnyVector(view_of_all(values))),
                           {.destination = matrix, .is_diagonal = true},
                           [&](const Tree& /*own*/) { set_diagonal(matrix, values); });
  Device& device = current_device();
  const QueueLock lock(queues_of(device, *matrix));
  write_with(
      matrix, {Derivation::written, {}, {}, {matrix->pattern}},
      [&] { return diagonal_pattern(device, matrix->rows, matrix->cols, length); },
      [&](const SparseState& target) { return write_diagonal(device, target, values); });
}

}  // namespace lacuna::detail

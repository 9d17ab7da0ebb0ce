// The shared pivots are those that KLU finds for one member, on the host.
#include "solve/batch/pivots.hpp"

#include <klu.h>

namespace lacuna::detail::batch {
namespace {

using HostMember = Member<Complex<double>>;

std::vector<Complex<double>> values_on_host(Device& device, const SparseState& members, Index k) {
  const Index count = members.pattern->csr.nnz;
  return dispatch(members.dtype(), [&]<class T>(T) {
    std::vector<T> stored(count);
    device.transfer(stored.data(), static_cast<const T*>(members.values->data) + k * count,
                    count * Index{sizeof(T)});
    std::vector<Complex<double>> wide(count);
    std::ranges::transform(stored, wide.begin(), [](T value) { return convert<Complex<double>>(value); });
    return wide;
  });
}

/// An order that keeps the pivots on the diagonal, if there is one. A saddle point's constraints follow their
/// partners.
std::optional<Vertices> diagonal_steps(const Structure& structure, const HostMember& a) {
  constexpr double negligible = 1e-6;
  std::vector<std::uint8_t> lacks_pivot(a.size);
  for (int i = 0; i < a.size; ++i) {
    double diagonal = 0;
    double in_row = 0;
    double in_col = 0;
    a.along(a.rows, i, [&](int j, Complex<double> value) { (j == i ? diagonal : in_row) += abs1(value); });
    a.along(a.cols, i, [&](int j, Complex<double> value) { in_col += j == i ? 0 : abs1(value); });
    lacks_pivot[i] = diagonal <= negligible * lesser(in_row, in_col) ? 1 : 0;
  }
  ordering::Order order = structure.diagonal_order;
  if (std::ranges::count(lacks_pivot, 1) == 0) return order.steps;
  const std::optional<Vertices> partners =
      structure.is_symmetric() ? ordering::pivot_partners(structure.rows.graph, lacks_pivot) : std::nullopt;
  if (!partners) return std::nullopt;
  ordering::delay_after_partners(order, *partners);
  return order.steps;
}

/// A diagonal entry is the pivot if it has this share of its column's largest.
std::optional<Pivots> threshold_pivots(const Structure& structure, const HostMember& a, bool is_real,
                                       const Vertices& steps, double threshold) {
  std::vector<Index> starts = structure.cols.graph.starts;
  std::vector<Index> rows(structure.cols.graph.adjacency.begin(), structure.cols.graph.adjacency.end());
  std::vector<Index> order(steps.begin(), steps.end());
  std::vector<double> values;
  std::vector<double> scales(a.size);
  for (int i = 0; i < a.size; ++i) {
    a.along(a.rows, i,
            [&](int /*j*/, Complex<double> value) { scales[i] = greater(scales[i], abs1(value)); });
    // A dense row adds up many others, and would fill them in if its size made it a pivot.
    if (a.rows.length(i) > ordering::hub_degree(a.size)) scales[i] *= 0x1p36;
  }
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const Complex<double> value = a.value(structure.cols.entries[k]);
    values.push_back(value.re / scales[rows[k]]);
    if (!is_real) values.push_back(value.im / scales[rows[k]]);
  }
  klu_l_common common{};
  klu_l_defaults(&common);
  common.btf = 0;
  common.scale = 0;
  common.tol = threshold;
  klu_l_symbolic* symbolic =
      klu_l_analyze_given(a.size, starts.data(), rows.data(), order.data(), order.data(), &common);
  klu_l_numeric* numeric = symbolic == nullptr
                               ? nullptr
                               : (is_real ? klu_l_factor : klu_zl_factor)(starts.data(), rows.data(),
                                                                          values.data(), symbolic, &common);
  const auto status = common.status;
  if (numeric != nullptr) std::copy_n(numeric->Pnum, a.size, order.begin());
  (is_real ? klu_l_free_numeric : klu_zl_free_numeric)(&numeric, &common);
  klu_l_free_symbolic(&symbolic, &common);
  if (status == KLU_OUT_OF_MEMORY || status == KLU_TOO_LARGE) throw std::bad_alloc();
  if (status == KLU_SINGULAR) return std::nullopt;
  if (status != KLU_OK) throw std::logic_error("KLU refused a member");
  return Pivots{{order.begin(), order.end()}, steps};
}

}  // namespace

std::optional<Pivots> pivots_for(Device& device, const Structure& structure, const SparseState& members,
                                 Index k) {
  const std::vector<Complex<double>> values = values_on_host(device, members, k);
  const HostMember a{values.data(),           false, false, structure.size(), structure.rows.on_host(),
                     structure.cols.on_host()};
  Team alone;
  constexpr double weakly = 1 + 1e-6;  // A network's rows balance, and need no pivoting either.
  const double margin = Team::larger_or_nan(dominance_margin(alone, a, a.rows, weakly),
                                            dominance_margin(alone, a, a.cols, weakly));
  if (values.empty() || std::isnan(margin)) return std::nullopt;
  if (margin > 0) return Pivots{structure.diagonal_order.steps, structure.diagonal_order.steps};
  const bool is_real = !is_complex(members.dtype());
  // The first threshold is KLU's own. With the second, any pivots fill in as little, so it can be stricter.
  if (const std::optional<Vertices> steps = diagonal_steps(structure, a);
      steps && structure.diagonal_order.fill.operations <= most_operations)
    return threshold_pivots(structure, a, is_real, *steps, 0.001);
  if (structure.of_columns.order.fill.operations > 4 * most_operations) return std::nullopt;
  return threshold_pivots(structure, a, is_real, structure.of_columns.order.steps, 0.5);
}

}  // namespace lacuna::detail::batch

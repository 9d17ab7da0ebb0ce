#include "storage/sparse_writes.hpp"

#include <span>

#include "device/for_each.hpp"
#include "storage/assembly.hpp"
#include "storage/lists.hpp"
#include "storage/patterns.hpp"
#include "storage/repeats.hpp"

namespace lacuna::detail {
namespace {

struct Written {
  CsrView csr;
  SelectionView rows;
  Matches down;
  Matches across;
  Lookup source;
  bool has_source;
  bool adds;
};

/// A warp takes a selected row, if this is the last position that names it.
template <class T>
void write_rows(Device& device, Written job, T* values) {
  for_each<warp_lanes>(device, job.rows.range.count, [=] LACUNA_HD(Index position) {
    const Index row = job.rows[position];
    const Matches::Span down = job.down.of(row);
    if (job.down.position(down.first + down.count - 1) != position) return;
    each_lane([&](int lane) {
      for (Index entry = job.csr.offsets[row] + lane; entry < job.csr.offsets[row + 1]; entry += warp_lanes) {
        const Matches::Span across = job.across.of(job.csr.columns[entry]);
        if (across.count == 0) continue;
        if (!job.adds) {
          const Position last{position, job.across.position(across.first + across.count - 1)};
          values[entry] = job.has_source ? job.source.at<T>(last) : T{};
          continue;
        }
        auto sum = in_double(values[entry]);
        for (Index i = down.first; i < down.first + down.count; ++i) {
          for (Index j = across.first; j < across.first + across.count; ++j)
            sum =
                sum + in_double(job.source.at<Arithmetic<T>>({job.down.position(i), job.across.position(j)}));
        }
        values[entry] = convert<T>(sum);
      }
    });
  });
}

template <class T>
void write_diagonal_values(Device& device, CsrView csr, T* values, Strided from) {
  for_each(device, lesser(csr.rows, csr.cols), [=] LACUNA_HD(Index i) {
    values[csr.find(i, i)] = from.load<T>({i, 0});
  });
}

}  // namespace

PatternPtr reached_entries(Device& device, Index rows, Index cols, const Selections& chosen,
                           const CsrView& source) {
  const auto row_list = device.array<std::int32_t>(source.nnz);
  const auto col_list = device.array<std::int32_t>(source.nnz);
  std::int32_t* row_of = row_list.data();
  std::int32_t* col_of = col_list.data();
  const SelectionView down(chosen.rows);
  const SelectionView across(chosen.cols);
  for_each_entry(device, source, [=] LACUNA_HD(Index row, Index entry) {
    row_of[entry] = static_cast<std::int32_t>(down[row]);
    col_of[entry] = static_cast<std::int32_t>(across[source.columns[entry]]);
  });
  const auto count = static_cast<std::size_t>(source.nnz);
  return plan_assembly(device, rows, cols, std::span(row_of, count), std::span(col_of, count),
                       IndexBase::zero)
      ->pattern;
}

Task write_entries(Device& device, const SparseState& matrix, const Selections& chosen, const Lookup* source,
                   bool adds) {
  const Written job{matrix.pattern->csr,
                    SelectionView(chosen.rows),
                    matches_of(device, chosen.rows),
                    matches_of(device, chosen.cols),
                    source != nullptr ? *source : Lookup{},
                    source != nullptr,
                    adds};
  return [&device, job, values = *matrix.values] {
    dispatch<stored_types>(values.dtype,
                           [&]<class T>(T) { write_rows(device, job, static_cast<T*>(values.data)); });
  };
}

Task write_diagonal(Device& device, const SparseState& matrix, const DenseState& values) {
  return [&device, csr = matrix.pattern->csr, to = *matrix.values, values] {
    dispatch<stored_types>(to.dtype, [&]<class T>(T) {
      write_diagonal_values(device, csr, static_cast<T*>(to.data), strided(values));
    });
  };
}

PatternPtr shifted_diagonal_pattern(Device& device, Index count, Index k) {
  const Index size = count + std::abs(k);
  const PatternBuilder builder(device, size, size, count);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  for_each(device, size + 1, [=] LACUNA_HD(Index row) {
    offsets.set(row, lesser(greater<Index>(row + lesser<Index>(k, 0), 0), count));
    if (row < count) columns[row] = static_cast<std::int32_t>(row + greater<Index>(k, 0));
  });
  return builder.finish(k == 0);
}

PatternPtr reshaped_pattern(Device& device, const CsrView& csr, Index rows, Index cols) {
  const auto keys = device.array<std::uint64_t>(csr.nnz);
  std::uint64_t* key = keys.data();
  const int shift = bits_for(cols);
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    const Index position = row * csr.cols + csr.columns[entry];
    key[entry] = static_cast<std::uint64_t>(position / cols << shift | position % cols);
  });
  return pattern_from_keys(device, rows, cols, keys);
}

}  // namespace lacuna::detail

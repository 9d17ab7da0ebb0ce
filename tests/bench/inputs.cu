#include "inputs.hpp"

namespace bench {
namespace {

LACUNA_INLINE Index below(Index end, std::uint64_t key) { return static_cast<Index>(scramble(key) % end); }
LACUNA_INLINE double unit(std::uint64_t key) { return static_cast<double>(scramble(key) >> 11) * 0x1p-53; }

struct Coordinates {
  Index rows;
  Index cols;
  Array<int> row_indices;
  Array<int> col_indices;
};

/// An entry that doesn't exist repeats another, and assembly merges the two.
template <class F>
Coordinates generate(Index rows, Index cols, Index count, F position_of) {
  Coordinates made{rows, cols, gpu().array<int>(count), gpu().array<int>(count)};
  int* row = made.row_indices.data();
  int* col = made.col_indices.data();
  for_each(gpu(), count, [=] LACUNA_HD(Index i) {
    const Position at = position_of(i);
    row[i] = static_cast<int>(at.row);
    col[i] = static_cast<int>(at.col);
  });
  return made;
}

struct Stencil {
  Index side;
  Index depth;
  bool has_corners;
  Index block;

  LACUNA_HD Index points() const { return has_corners ? 27 : 7; }
  LACUNA_HD Position operator()(Index i) const {
    const Index row = i / (points() * block);
    const Index point = i / block % points();
    const Index node = row / block;
    const Index sign = point % 2 == 0 ? 1 : -1;
    const Index x = node % side + (has_corners ? point % 3 - 1 : point / 2 == 0 ? sign : 0);
    const Index y = node / side % side + (has_corners ? point / 3 % 3 - 1 : point / 2 == 1 ? sign : 0);
    const Index z = node / (side * side) + (has_corners ? point / 9 - 1 : point / 2 == 2 ? sign : 0);
    const bool inside = x >= 0 && x < side && y >= 0 && y < side && z >= 0 && z < depth;
    return {row, inside ? ((z * side + y) * side + x) * block + i % block : row};
  }
};

struct Mesh {
  static constexpr Index slots = 26;
  Index rows;

  LACUNA_HD Position operator()(Index i) const {
    const Index row = i / slots;
    const Index col = row + (below(3, 2 * i) - 1) * 12000 + below(400, 2 * i + 1) - 200;
    return {row, i % slots < 10 + below(16, ~row) && col >= 0 && col < rows ? col : row};
  }
};

struct RecursiveMatrix {
  int scale;

  LACUNA_HD Position operator()(Index i) const {
    Position at{0, 0};
    for (int level = 0; level < scale; ++level) {
      const double draw = unit(i * 32 + level);
      at = {2 * at.row + (draw >= 0.76 ? 1 : 0),
            2 * at.col + ((draw >= 0.57 && draw < 0.76) || draw >= 0.95 ? 1 : 0)};
    }
    return at;
  }
};

struct Uniform {
  Index cols;
  Index blocks_per_row;
  Index block;

  LACUNA_HD Position operator()(Index i) const {
    const Index row = i / (blocks_per_row * block);
    return {row, below(cols / block, row / block * blocks_per_row + i / block % blocks_per_row) * block +
                     i % block};
  }
};

Coordinates coordinates_of(const std::string& name) {
  const std::size_t dash = name.find('-');
  const std::string kind = name.substr(0, dash);
  const auto size_or = [&](Index usual) {
    return dash == std::string::npos ? usual
                                     : std::stol(name.substr(dash + 1)) * (name.back() == 'k' ? 1000 : 1);
  };
  const auto grid = [](Index side, bool is_flat, bool has_corners, Index block) {
    const Stencil stencil{side, is_flat ? 1 : side, has_corners, block};
    const Index rows = side * side * stencil.depth * block;
    return generate(rows, rows, rows * stencil.points() * block, stencil);
  };
  if (kind == "2d5") return grid(size_or(2048), true, false, 1);
  if (kind == "3d7") return grid(size_or(160), false, false, 1);
  if (kind == "3d27") return grid(size_or(112), false, true, 1);
  if (kind == "fem3") return grid(size_or(56), false, true, 3);
  if (kind == "rmat") {
    const Index rows = Index{1} << size_or(21);
    return generate(rows, rows, rows * (dash == std::string::npos ? 16 : 8),
                    RecursiveMatrix{static_cast<int>(size_or(21))});
  }
  const Index rows = size_or(2'000'000);
  if (kind == "mesh") return generate(rows, rows, rows * Mesh::slots, Mesh{rows});
  if (kind == "uniform") return generate(rows, rows, rows * 16, Uniform{rows, 16, 1});
  if (kind == "scattered") return generate(8192, 8192, 8192 * 80, Uniform{8192, 80, 1});
  if (kind == "random" || kind == "block16")
    return generate(32768, 16384, 32768 * 128,
                    Uniform{16384, 128 / block_size_of(name), block_size_of(name)});
  fail<la::Error>("there is no input named ", name);
}

template <class R>
void randomize_reals(R* values, Index count, std::uint64_t seed) {
  for_each(gpu(), count, [=] LACUNA_HD(Index i) { values[i] = static_cast<R>(2 * unit(seed + i) - 1); });
}

template <class T>
void strengthen_rows(la::DeviceBlocks<T> blocks, BlockIndex index, Index rows) {
  for_each(gpu(), rows, [=] LACUNA_HD(Index row) {
    const Index k = block_of_row(index, row);
    const Index n = blocks.size(k);
    const Index i = row - blocks.first_row(k);
    blocks(k, i, (i + below(n, k)) % n) = static_cast<la::Real<T>>(1 + 2 * std::sqrt(static_cast<double>(n)));
  });
}

}  // namespace

int block_size_of(const std::string& name) {
  return name.starts_with("fem3") ? 3 : name == "block16" ? 16 : 1;
}

template <class T>
void randomize(T* values, Index count) {
  static std::uint64_t calls = 0;
  randomize_reals(reinterpret_cast<la::Real<T>*>(values), count * Index{sizeof(T) / sizeof(la::Real<T>)},
                  ++calls << 40);
}

template <class T>
void randomize(la::Blocks<T>& blocks) {
  randomize(blocks.data(), value_count(blocks));
  strengthen_rows(blocks.device_view(), device_index_of(blocks), blocks.rows());
}

template <class T>
la::SparseMatrix<T> make_matrix(const std::string& name) {
  const Coordinates at = coordinates_of(name);
  const auto count = static_cast<std::size_t>(at.row_indices.size);
  return la::SparseMatrix<T>::from_triplets(at.rows, at.cols, std::span(at.row_indices.data(), count),
                                            std::span(at.col_indices.data(), count),
                                            random_vector<T>(at.row_indices.size));
}

DeviceTriplets shuffled_triplets(const la::SparseMatrix<double>& matrix) {
  const CsrView csr = CsrArrays(matrix).csr;
  auto keys = tabulate<std::uint64_t>(gpu(), csr.nnz, [] LACUNA_HD(Index i) { return scramble(i); });
  const Array<std::uint32_t> order = gpu().sort(keys, 64);
  DeviceTriplets made{gpu().array<int>(csr.nnz), gpu().array<int>(csr.nnz), la::Vector<double>(csr.nnz)};
  const std::uint32_t* place = order.data();
  const auto* given = static_cast<const double*>(CsrArrays(matrix).values);
  int* rows = made.rows.data();
  int* cols = made.cols.data();
  double* values = made.values.data();
  for_each_entry(gpu(), csr, [=] LACUNA_HD(Index row, Index entry) {
    rows[place[entry]] = static_cast<int>(row);
    cols[place[entry]] = csr.columns[entry];
    values[place[entry]] = given[entry];
  });
  return made;
}

#define INSTANTIATE(T)                     \
  template void randomize(T*, Index);      \
  template void randomize(la::Blocks<T>&); \
  template la::SparseMatrix<T> make_matrix(const std::string&);
INSTANTIATE(float)
INSTANTIATE(double)
INSTANTIATE(std::complex<float>)
INSTANTIATE(std::complex<double>)

}  // namespace bench

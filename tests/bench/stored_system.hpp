#pragma once

#include <fstream>
#include <lacuna/lacuna.hpp>

#include "base/message.hpp"

namespace bench {

namespace la = lacuna;
using la::Index;
using la::detail::fail;

/// A file that make_systems.py wrote.
class StoredSystem {
 public:
  explicit StoredSystem(const std::string& path) : file_(path, std::ios::binary) {
    const std::vector<Index> sizes = next<Index>(3, path);
    const Index rows = sizes[0];
    offsets_ = next<std::int32_t>(rows + 1, path);
    columns_ = next<std::int32_t>(sizes[1], path);
    values_ = next<double>(sizes[1], path);
    b = la::Vector<double>(next<double>(rows, path));
    modes = la::Matrix<double>(rows, sizes[2], next<double>(rows * sizes[2], path), la::Layout::col_major);
  }

  /// A new one each time, with nothing known about it.
  la::SparseMatrix<double> matrix() const {
    return la::SparseMatrix<double>::from_csr(b.size(), b.size(), offsets_, columns_, values_);
  }

  la::Vector<double> b;
  la::Matrix<double> modes;

 private:
  template <class T>
  std::vector<T> next(Index count, const std::string& path) {
    std::vector<T> part(static_cast<std::size_t>(count));
    if (!file_.read(reinterpret_cast<char*>(part.data()), count * Index{sizeof(T)}))
      fail<la::Error>("can't read ", path,
                      "; make_systems.py or make_applications.py in tests/bench writes it");
    return part;
  }

  std::ifstream file_;
  std::vector<std::int32_t> offsets_;
  std::vector<std::int32_t> columns_;
  std::vector<double> values_;
};

}  // namespace bench

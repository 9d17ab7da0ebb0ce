// Writes Matrix Market files. Each number has the fewest digits that read back as the same number.
#include <charconv>

#include "base/message.hpp"
#include "io/formats/writers.hpp"
#include "io/streams/packer.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

class LineWriter {
 public:
  LineWriter(const Target& target, Compression compression, const char* format, DType dtype)
      : output_(target, Packer::Container::none, compression),
        text_(
            text("%%MatrixMarket matrix ", format, is_complex(dtype) ? " complex" : " real", " general\n")) {}

  template <class... Numbers>
  void line(Numbers... numbers) {
    constexpr std::size_t flush_size = 1 << 20;
    (add(numbers), ...);
    text_.back() = '\n';
    if (text_.size() < flush_size) return;
    output_.write(text_);
    text_.clear();
  }

  void finish() {
    output_.write(text_);
    output_.finish();
  }

 private:
  template <class Number>
  void add(Number number) {
    if constexpr (ComplexLike<Number>) {
      add(number.re);
      add(number.im);
    } else {
      std::array<char, 32> digits{};
      text_.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr)
          .push_back(' ');
    }
  }

  Packer output_;
  std::string text_;
};

template <class T>
std::vector<T> by_columns(const DenseState& array) {
  std::vector<T> values(static_cast<std::size_t>(array.rows * array.cols));
  read_dense(array, Layout::col_major, values.data());
  return values;
}

}  // namespace

void write_matrix_market(const Target& target, const SparseState& matrix, Compression compression) {
  dispatch(matrix.dtype(), [&]<class T>(T) {
    const HostIndices csr = csr_indices(matrix);
    const std::vector<T> values = by_columns<T>(*matrix.values);
    LineWriter writer(target, compression, "coordinate", matrix.dtype());
    writer.line(matrix.rows, matrix.cols, std::ssize(values));
    for (Index row = 0; row < matrix.rows; ++row) {
      for (Index entry = csr.major[row]; entry < csr.major[row + 1]; ++entry)
        writer.line(row + 1, csr.minor[entry] + 1, values[entry]);
    }
    writer.finish();
  });
}

void write_matrix_market(const Target& target, const DenseState& array, Compression compression) {
  dispatch(array.dtype, [&]<class T>(T) {
    const std::vector<T> values = by_columns<T>(array);
    LineWriter writer(target, compression, "array", array.dtype);
    writer.line(array.rows, array.cols);
    for (const T value : values) writer.line(value);
    writer.finish();
  });
}

}  // namespace lacuna::detail

#pragma once

#include "device/atomics.hpp"
#include "formats/matrix_facts.hpp"
#include "lacuna/kernels/spmv.hpp"
#include "storage/pattern.hpp"

// The formats that keep only some of the values, since the others repeat them.
namespace lacuna::detail {

/// A matrix in CSR order.
struct MatrixValues {
  PatternPtr pattern;
  DType dtype;
  CsrValues values;
};

/// The flags by which a kernel reports that the values don't fit a format: one for later kernels, and one
/// that the host reads without waiting.
struct Misfit {
  int* flag = nullptr;
  Index* mailbox = nullptr;
  Index serial_number = 0;

  LACUNA_INLINE void report() const {
    if (atomic_peek(flag) == 0 && atomic_add(flag, 1) == 0) atomic_write(mailbox, serial_number);
  }
  bool has_arrived() const { return atomic_read(mailbox) == serial_number; }
};

/// The structure of a compact format: which values are copies of which others.
class CompactLayout {
 public:
  virtual ~CompactLayout() = default;

  virtual CompactFacts facts() const = 0;
  virtual Index value_count() const = 0;

  /// Fills `kept`, and checks every value that it leaves out.
  virtual void refresh(Device& device, const MatrixValues& matrix, void* kept, Misfit misfit) const = 0;
  virtual FormatView view(const MatrixValues& matrix, const void* kept, const int* misfit) const = 0;
};
using CompactLayoutPtr = std::shared_ptr<const CompactLayout>;

/// What a few hundred rows and entries suggest.
struct ValueSample {
  bool rows_repeat;
  bool values_repeat;
  bool is_symmetric;
  bool is_hermitian;  // And complex.
};

ValueSample sample_values(Device& device, const MatrixValues& matrix);

// Each waits for the device, and returns null if the matrix doesn't suit the format. A format that the user
// has pinned is accepted even if it saves no bytes.
CompactLayoutPtr row_table_layout(Device& device, const MatrixValues& matrix, bool is_pinned);
CompactLayoutPtr value_table_layout(Device& device, const MatrixValues& matrix, Format slices);
CompactLayoutPtr triangle_layout(Device& device, const MatrixValues& matrix, bool is_hermitian,
                                 bool is_pinned);

}  // namespace lacuna::detail

#pragma once

#include <algorithm>
#include <vector>

#include "base/serial_number.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {

/// The arrays that a set-up read, so that a derivative can tell that it missed one. It keeps none alive.
class Sources {
 public:
  void add(const DenseState& array) {
    if (!array.buffer) return;
    arrays_.push_back({{nullptr, array.data, array.rows, array.cols, array.row_stride, array.col_stride,
                        array.dtype, array.layout},
                       array.buffer,
                       array.buffer->owned_bytes() == 0,
                       next_serial_number()});
  }

  void add(const std::shared_ptr<const Sources>& others) {
    if (others) arrays_.insert(arrays_.end(), others->arrays_.begin(), others->arrays_.end());
  }

  /// Whether any of this array was read before that serial number was given out.
  bool has_read(const DenseState& array, Index before) const {
    return std::ranges::any_of(arrays_, [&](const Source& source) {
      return source.read_at < before && (source.is_wrapped || !source.owner.expired()) &&
             overlap(source.view, array);
    });
  }

 private:
  struct Source {
    DenseState view;
    std::weak_ptr<Buffer> owner;  // Once that has died, other arrays may have the address.
    bool is_wrapped;
    Index read_at;
  };

  std::vector<Source> arrays_;
};

}  // namespace lacuna::detail

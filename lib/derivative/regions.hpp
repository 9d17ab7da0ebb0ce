#pragma once

#include <map>

#include "storage/dense.hpp"

// A derivative follows memory and not containers, so views, moves and swaps need no rules.
namespace lacuna::detail::derivative {

/// Memory whose values depend on the operands: a whole buffer, or what wrapped views have covered.
struct Region {
  const char* first;
  const char* end;
  std::weak_ptr<Buffer> owner;  // Once that has died, other arrays may have the address.
  BufferPtr borrowed = {};      // Wrapped memory outlasts its views.
  std::shared_ptr<Region> joined_to = {};
  bool is_read = false;

  Region& root() { return joined_to ? joined_to->root() : *this; }
};
using RegionPtr = std::shared_ptr<Region>;

/// An array as a tape holds it. It has memory only if a derivative needs its values.
struct Placed : DenseState {
  const char* address = nullptr;
  RegionPtr region;     // Null for a constant.
  bool is_new = false;  // Whether the region began when this was written.

  bool covers_region() const;
};

class Regions {
 public:
  /// Null for a constant.
  RegionPtr find(const DenseState& array);
  RegionPtr find_or_add(const DenseState& array);

  /// After a write to all of the array. If that fills its region, the region ends.
  std::shared_ptr<Placed> written(const DenseState& array, bool is_followed);

  static std::shared_ptr<Placed> placed(const DenseState& array, RegionPtr region);

 private:
  std::map<const char*, RegionPtr> by_start_;
};

}  // namespace lacuna::detail::derivative

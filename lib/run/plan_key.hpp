#pragma once

#include "run/goal.hpp"

namespace lacuna::detail {

/// All that lowering and planning may look at, as numbers: the goal, the tree, the operands' slots, and the
/// identity of patterns and lists. It has no address, and of a coefficient only whether it is 0 or not
/// finite.
class PlanKey {
 public:
  PlanKey(const Frame& frame, const Goal& goal);
  PlanKey(const PlanKey&) = delete;
  PlanKey& operator=(const PlanKey&) = delete;
  ~PlanKey() = default;

  std::span<const Index> words() const { return {words_, size_}; }
  std::uint64_t hash() const { return hash_; }

 private:
  static constexpr std::size_t usual_words = 384;

  template <class... Parts>
  void add(Parts... parts);
  void add_payload(const Payload& payload);
  void add_shape(const BlockShape& shape);

  void grow();

  std::array<Index, usual_words> usual_;
  std::vector<Index> larger_;
  Index* words_ = usual_.data();
  std::size_t size_ = 0;
  std::size_t capacity_ = usual_words;
  std::uint64_t hash_ = 0;
};

}  // namespace lacuna::detail

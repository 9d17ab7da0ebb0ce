#pragma once

#include <array>

#include "run/bind.hpp"

namespace lacuna::detail {

/// The last few statements that were one small pass, as they were bound. Finding a plan and binding it takes
/// longer than the GPU needs for such a pass, so one that comes again with the very same operands is only
/// launched. This keeps no memory alive, and threads may use it at once.
class RecentPasses {
 public:
  /// Everything that a pass's arguments depend on. It is empty for a statement that isn't worth remembering.
  class Operands {
   public:
    Operands(const Tree& tree, const DenseState& destination, const Device& device);

   private:
    friend class RecentPasses;
    static constexpr std::size_t most_nodes = 12;
    static constexpr std::size_t most_words_per_node = 7;

    bool add(const DenseState& array, const Device& device);
    bool add(const TreeNode& node, const Tree& tree, const Device& device);

    std::array<Index, (most_nodes + 1) * most_words_per_node> words_;
    std::size_t size_ = 0;
    std::size_t bucket_ = 0;
  };

  /// False, and nothing has run, if the statement isn't remembered.
  bool launch(const Operands& operands, Device& device);

  /// Remembers the pass if it is the plan's only step, and stays valid for as long as its operands are the
  /// same.
  void offer(const Operands& operands, const Plan& plan, const BoundStep& bound);

 private:
  struct Entry {
    std::mutex mutex;
    std::vector<Index> words;
    std::optional<BoundPass> pass;
    const char* name = nullptr;
  };

  static constexpr int bucket_bits = 4;
  std::array<Entry, 1 << bucket_bits> entries_;
};

}  // namespace lacuna::detail

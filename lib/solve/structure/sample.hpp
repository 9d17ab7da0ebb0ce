#pragma once

#include <array>

#include "device/for_each.hpp"

// Questions that a few rows answer, at the cost of one wait.
namespace lacuna::detail {

inline constexpr int sampled_rows = 128;
using Votes = std::array<int, 9>;

template <class F>
struct CastVote {
  int* votes;
  Index rows;
  F choice_of;
  LACUNA_HD void operator()(Index sample) const {
    const Index row = (sample * rows + sample * sample * sample) / sampled_rows % rows;
    atomic_add(votes + choice_of(row), 1);
  }
};

/// How many of the sampled rows make each choice.
template <class F>
Votes votes_of_rows(Index rows, F choice_of) {
  Votes votes{};
  if (rows == 0) return votes;
  Device& device = current_device();
  const auto counts = filled_with_bytes<int>(device, std::ssize(votes), 0);
  for_each(device, sampled_rows, CastVote<F>{counts.data(), rows, choice_of});
  device.transfer(votes.data(), counts.data(), sizeof votes);
  return votes;
}

}  // namespace lacuna::detail

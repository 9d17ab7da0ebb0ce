#pragma once

#include "lacuna/base/payloads.hpp"
#include "storage/dense.hpp"

// Arrays that are made, sorted or summed in order. Results are already allocated, and overlap no operand.
namespace lacuna::detail {

void make_elements(Device& device, const Generator& generator, const DenseState& out);

/// Stable and ascending, for a real vector. NaN comes last, and the two zeros are equal.
Array<std::uint32_t> sorting_order(Device& device, const DenseState& vector);
void sort_into(Device& device, const DenseState& vector, const DenseState& out);

/// Where each run of equal values starts in a sorted vector. All NaN are one run. Waits.
Array<std::int32_t> starts_of_runs(Device& device, const DenseState& sorted);

void running_sums(Device& device, const Strided& vector, const DenseState& out);

/// The position of the first element that equals a Scalar of doubles, or is NaN if that is. Waits.
Index find_value(Device& device, const DenseState& vector, const DenseState& scalar);

/// Throws IndexError unless all elements are whole numbers that can be indices. Waits.
std::shared_ptr<const IndicesState> indices_from(Device& device, const char* operation,
                                                 const DenseState& vector);
void copy_indices(Device& device, const IndicesState& list, const DenseState& out);

}  // namespace lacuna::detail

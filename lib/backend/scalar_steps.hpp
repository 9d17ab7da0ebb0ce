#pragma once

#include "backend/any_function.hpp"
#include "backend/pass_kernels.hpp"

// Runs ScalarSteps on copies of their cells.
namespace lacuna::detail {

LACUNA_INLINE Complex<double> load_cell(const ScalarSteps::Cell& cell) {
  return cell.is_read ? load_as<Complex<double>>(Strided{cell.address}, cell.dtype, {0, 0})
                      : Complex<double>{};
}

LACUNA_INLINE void run_steps(const ScalarSteps& scalars, Complex<double>* cells) {
  for (int k = 0; k < scalars.count; ++k) {
    const ScalarSteps::Step& step = scalars.steps[k];
    const auto operand = [&](int n) { return step.operands[n] >= 0 ? cells[step.operands[n]] : step.number; };
    cells[step.result] =
        call_in_type<true, FusesInto::scalars>(step.op, step.type, operand(0), operand(1), Complex<double>{});
  }
}

LACUNA_INLINE void store_cells(const ScalarSteps& scalars, const Complex<double>* cells) {
  for (int k = 0; k < scalars.cell_count; ++k) {
    const ScalarSteps::Cell& cell = scalars.cells[k];
    if (cell.is_written) store_as(Strided{cell.address}, cell.dtype, {0, 0}, cells[k]);
  }
}

}  // namespace lacuna::detail

#pragma once

#include "report.hpp"

namespace bench {

// Each adds those of its family's cases that the report wants.
void spmv_cases(Report& report);
void spmm_cases(Report& report);
void cpu_cases(Report& report);
void sddmm_cases(Report& report);
void mixed_layout_cases(Report& report);
void block_cases(Report& report);
void spgemm_cases(Report& report);
void sparse_cases(Report& report);
void solve_cases(Report& report);
void formula_cases(Report& report);
void semiring_cases(Report& report);
void spectra_cases(Report& report, const std::string& folder);
void batch_cases(Report& report, const std::string& folder);
void system_cases(Report& report, const std::string& folder);

// Single cases, which a user's matrix gets too.
void file_case(Report& report, const std::string& name, const std::string& path);
void optimized_case(Report& report, const std::string& name, la::SparseMatrix<double> matrix);
void spmm_case(Report& report, const std::string& name, const la::SparseMatrix<double>& matrix, Index width);
void spgemm_case(Report& report, const std::string& input, la::SparseMatrix<double> a);

template <class T>
const char* type_name() {
  return std::array{"f32", "f64", "c64", "c128"}.at(static_cast<std::size_t>(dtype_of<T>));
}

/// Of a product with a dense matrix of this width.
template <class T>
std::string case_name(const std::string& family, const std::string& input, Index width) {
  return family + "/" + input + "/" + type_name<T>() + "/" + std::to_string(width);
}

}  // namespace bench

#include "cases.hpp"
#include "formulas.hpp"
#include "inputs.hpp"

namespace bench {

void formula_cases(Report& report) {
  for (const bool has_product : {false, true}) {
    const std::string name = has_product ? "formula/spmv" : "formula/dense";
    if (!report.wants(name)) continue;
    const auto a = has_product ? make_matrix<double>("3d7") : la::SparseMatrix<double>();
    const Index size = has_product ? a.rows() : Index{1} << 25;
    const FormulaOperands operands{a, random_vector<double>(size), random_vector<double>(size),
                                   random_vector<double>(size)};
    la::Vector<double> interpreted;
    la::Vector<double> compiled;
    const double ours =
        time_repeated([&] { evaluate_formula<lacuna::detail::ThisCompiler>(operands, interpreted); });
    const double theirs = time_repeated([&] { evaluate_compiled_formula(operands, compiled); });
    require_equal(name, interpreted, compiled);
    report.add(name, {{"lacuna", ours}, {"cu", theirs}});
  }
}

}  // namespace bench

#include "formulas.hpp"

namespace bench {

void evaluate_compiled_formula(const FormulaOperands& operands, lacuna::Vector<double>& result) {
  evaluate_formula<lacuna::detail::ThisCompiler>(operands, result);
}

}  // namespace bench

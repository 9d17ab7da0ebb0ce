#pragma once

#include <lacuna/lacuna.hpp>

// Two statements that are compiled both from a .cpp file and from a .cu file.
namespace bench {

struct FormulaOperands {
  lacuna::SparseMatrix<double> a;
  lacuna::Vector<double> x;
  lacuna::Vector<double> y;
  lacuna::Vector<double> z;
};

/// Each kind of file gives a tag of its own, so that the linker keeps both.
template <class Tag>
void evaluate_formula(const FormulaOperands& v, lacuna::Vector<double>& result) {
  if (v.a.rows() == 0) {
    result = where(v.x > 0, exp(-v.x), sqrt(abs(v.y))) + tanh(v.z);
  } else {
    result = clamp(v.x - 0.25 * (v.z - v.a * v.y), -0.5, 0.5);
  }
}

void evaluate_compiled_formula(const FormulaOperands& operands, lacuna::Vector<double>& result);

}  // namespace bench

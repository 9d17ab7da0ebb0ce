// Methods, preconditioners and solvers.
#include "python/solvers.hpp"

#include <map>

#include "solve/system/linear_system.hpp"
#include "solve/system/set_up.hpp"

namespace lacuna::detail::python {
namespace {

constexpr std::array outcome_names{"converged", "iteration_limit", "stagnation", "breakdown", "stopped"};

using ReportState = std::tuple<std::string, int, Index, double, std::vector<double>>;

VectorFunction vector_function_from(const nb::object& function) {
  if (function.is_none()) return {};
  return [held = shared_object(function)](const DensePtr& in, const DensePtr& out) {
    const nb::gil_scoped_acquire gil;
    (*held)(term_of(Kind::vector, in), term_of(Kind::vector, out));
  };
}

Method iteration(const std::string& name, std::optional<double> rtol, double atol,
                 std::optional<Index> max_iterations, Index restart, const nb::object& callback) {
  const std::map<std::string, Method (*)(IterationOptions)> methods{
      {"cg", cg}, {"minres", minres}, {"bicgstab", bicgstab}, {"gmres", gmres}, {"fgmres", fgmres}};
  return methods.at(name)({rtol, atol, max_iterations, restart, callback_from(callback)});
}

Term solved(const Term& matrix, const Term& right_side) {
  return applied(Op::solve_system, {&right_side, &matrix}, automatic_solver());
}

/// For what outlives the call. A product isn't formed, so it would follow later writes to its factors.
SystemMatrix kept_system(const Term& matrix, DType dtype) {
  return system_of(matrix.has_product && !matrix.has_operator ? snapshot(matrix) : matrix, dtype);
}

/// A real solver takes the two parts of complex vectors in turn.
SolveReport improved(const Term& solver, const Term& x, const Term& b) {
  const auto run = [&](const Term& guess, const Term& right) {
    return improve(*solver.linear_operator, *guess.dense, *right.dense).front();
  };
  if (x.dtype() == solver.dtype()) return run(x, b);
  const double whole = norm_of(b.expression);
  SolveReport both;
  for (const bool is_imaginary : {false, true}) {
    const Term right = complex_part(b, is_imaginary);
    const SolveReport part = run(complex_part(x, is_imaginary), right);
    const double share = whole > 0 ? norm_of(right.expression) / whole : 0;
    if (share > 0 || both.method.empty()) both.method = part.method;
    if (!part.converged()) both.outcome = part.outcome;
    both.iterations += part.iterations;
    both.residual = std::hypot(both.residual, share * part.residual);
    if (share > 0) both.history.insert(both.history.end(), part.history.begin(), part.history.end());
  }
  return both;
}

void bind_choices(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Method>(module, "Method", "A way to solve, from cg(), lu() and the like.", nb::dynamic_attr())
      .def(nb::init<>());
  nb::class_<Preconditioner>(module, "Preconditioner",
                             "A kind of approximate inverse, from amg(), jacobi() and the like.",
                             nb::dynamic_attr())
      .def(nb::init<>());
  module.def("iteration", iteration, "name"_a, "rtol"_a.none(), "atol"_a, "max_iterations"_a.none(),
             "restart"_a, "callback"_a.none());
  module.def(
      "lsmr",
      [](double damp, std::optional<double> rtol, std::optional<Index> max_iterations,
         const nb::object& callback) {
        return lsmr({damp, rtol, max_iterations, callback_from(callback)});
      },
      "damp"_a, "rtol"_a.none(), "max_iterations"_a.none(), "callback"_a.none());
  module.def("lu", [](bool regularize) { return lu({regularize}); })
      .def("ldlt", [](bool regularize) { return ldlt({regularize}); })
      .def("cholesky", [](bool regularize) { return cholesky({regularize}); })
      .def("repeatable", repeatable);
  module.def("jacobi", jacobi)
      .def("block_jacobi", block_jacobi)
      .def("ilu0", ilu0)
      .def("ic0", ic0)
      .def("ilu0_natural", ilu0_natural)
      .def("ic0_natural", ic0_natural)
      .def("chebyshev", chebyshev);
  module.def(
      "amg",
      [](const std::optional<Term>& modes, Index block_size, double strength, Index coarsest_size,
         bool single_precision) {
        return multigrid_choice(modes ? modes->dense : nullptr,
                                {block_size, strength, coarsest_size, single_precision});
      },
      Unlocked());
  module.def("cpr", [](Index block_size) { return cpr({block_size}); });
  module.def(
      "saddle_point",
      [](const std::optional<std::vector<Index>>& constraints, const std::optional<Term>& schur,
         std::optional<Index> mask_length) {
        SaddlePointOptions options;
        if (constraints) options.constraints = *constraints;
        if (schur) options.schur.matrix = system_of(*schur, schur->dtype()).entries();
        PreconditionerChoice choice = state_of(saddle_point(options));
        choice.build = [build = choice.build, mask_length](const SystemPtr& system) {
          if (mask_length.value_or(system->rows()) != system->rows())
            fail<ShapeError>("saddle_point: the matrix has ", system->rows(), " rows, but the mask ",
                             *mask_length);
          return build(system);
        };
        return Preconditioner(std::move(choice));
      },
      "constraints"_a.none(), "schur"_a.none(), "mask_length"_a.none(), Unlocked());
  module.def(
      "rigid_body_modes",
      [](const Term& points) {
        const Extents extents = rigid_body_extents(*points.dense);
        const DensePtr modes =
            dense_filled(points.dense->dtype, extents.rows, extents.cols, Layout::row_major, 0);
        set_rigid_body_modes(points.dense, modes);
        return term_of(Kind::matrix, modes);
      },
      Unlocked());
  module.def(
      "given_preconditioner",
      [](const Term& inverse, DType dtype) {
        return Preconditioner(given_preconditioner(kept_system(inverse, dtype)));
      },
      Unlocked());
}

}  // namespace

SystemMatrix system_of(const Term& matrix, DType dtype) {
  return system_from(matrix.expression, dtype, matrix.has_operator, matrix.has_product);
}

std::function<bool(const Progress&)> callback_from(const nb::object& function) {
  if (function.is_none()) return {};
  return [held = shared_object(function)](const Progress& progress) {
    const nb::gil_scoped_acquire gil;
    const nb::object answer = (*held)(progress.iteration, progress.residual);
    return answer.is_none() || static_cast<bool>(nb::bool_(answer));
  };
}

void bind_solvers(nb::module_& module) {
  using namespace nb::literals;
  bind_choices(module);
  nb::class_<SolveReport>(module, "SolveReport", "How a solve went.")
      .def_ro("method", &SolveReport::method, "The methods that ran.")
      .def_ro("iterations", &SolveReport::iterations)
      .def_ro("residual", &SolveReport::residual, "norm(b - A @ x) / norm(b), computed from x.")
      .def_ro("history", &SolveReport::history,
              "The relative residual at the start, and its estimate after each iteration.")
      .def_prop_ro("converged", &SolveReport::converged)
      .def_prop_ro(
          "outcome",
          [](const SolveReport& report) {
            return outcome_names.at(static_cast<std::size_t>(report.outcome));
          },
          "Why it ended: converged, iteration_limit, stagnation, breakdown or stopped.")
      .def("__getstate__",
           [](const SolveReport& report) {
             return ReportState(report.method, static_cast<int>(report.outcome), report.iterations,
                                report.residual, report.history);
           })
      .def("__setstate__",
           [](SolveReport& report, const ReportState& state) {
             const auto& [method, outcome, iterations, residual, history] = state;
             new (&report) SolveReport{method, static_cast<Outcome>(outcome), iterations, residual, history};
           })
      .def("__repr__", [](const SolveReport& report) {
        const std::string line = text(report);
        return line.substr(0, line.size() - 1);
      });

  module.def("solve", solved, Unlocked());
  module.def(
      "solver",
      [](const Term& matrix, DType dtype, const Method& method, const Preconditioner& kind) {
        return term_of(make_solver(dtype, kept_system(matrix, dtype), state_of(method), state_of(kind)));
      },
      Unlocked());
  module.def(
      "update",
      [](const Term& solver, const Term& matrix) {
        update_solver(*solver.linear_operator, kept_system(matrix, solver.dtype()));
        return term_of(solver.linear_operator);
      },
      Unlocked());
  module.def("improve", improved, Unlocked());
  module.def(
      "report", [](const Term& solver) { return last_report(*solver.linear_operator); }, Unlocked());
  module.def(
      "inertia",
      [](const Term& solver) {
        const Inertia counts = inertia(*solver.linear_operator);
        return std::tuple(counts.positive, counts.negative, counts.zero);
      },
      Unlocked());
  module.def(
      "log_determinant", [](const Term& solver) { return log_determinant(*solver.linear_operator); },
      Unlocked());
  module.def(
      "describe",
      [](const Term& matrix) {
        return matrix.linear_operator ? matrix.linear_operator->describe() : "an expression of operators";
      },
      Unlocked());
  module.def(
      "preconditioner",
      [](const Term& matrix, const Preconditioner& kind) {
        const DType dtype = matrix.dtype();
        return term_of(preconditioner_operator(system_of(matrix, dtype), dtype, state_of(kind)));
      },
      Unlocked());
  module.def(
      "update_preconditioner",
      [](const Term& inverse, const Term& matrix) {
        update_preconditioner(*inverse.linear_operator, system_of(matrix, inverse.dtype()));
      },
      Unlocked());
  module.def(
      "expm",
      [](const Term& matrix) {
        return term_of(exponential_operator(matrix.dtype(), kept_system(matrix, matrix.dtype())));
      },
      Unlocked());
  module.def(
      "linear_operator",
      [](Index rows, Index cols, DType dtype, const nb::object& multiply,
         const nb::object& multiply_adjoint) {
        return term_of(function_operator(dtype, {rows, cols}, "your operator", false,
                                         vector_function_from(multiply),
                                         vector_function_from(multiply_adjoint)));
      },
      "rows"_a, "cols"_a, "dtype"_a, "multiply"_a, "multiply_adjoint"_a.none());
  bind_spectra(module);
}

}  // namespace lacuna::detail::python

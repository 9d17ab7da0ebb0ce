// Loops and blocks of statements, whose bodies are Python's functions.
#include "lacuna/loops/loops.hpp"

#include "device/recording.hpp"
#include "device/rehearsal.hpp"
#include "python/term.hpp"

namespace lacuna::detail::python {
namespace {

StatementPlace place_in_python() {
  static std::set<std::string> files;
  const nb::gil_scoped_acquire gil;
  const auto [file, line] =
      nb::cast<std::pair<std::string, unsigned>>(nb::module_::import_("lacuna._bodies").attr("users_line")());
  return {files.insert(file).first->c_str(), line, line != 0};
}

std::pair<Term, Term> iterate_body(Index max_iterations, const nb::callable& body) {
  const GilRelease unlocked;
  const auto [iterations, converged] = run_loop(max_iterations, [&](const DensePtr& count) -> DensePtr {
    // The body may keep its number.
    const Term number = evaluated(term_of(Kind::scalar, count));
    const InCallback lines(place_in_python);
    const nb::gil_scoped_acquire gil;
    const nb::object condition = body(Term(number));
    return condition.is_none() ? nullptr : dense_of(nb::cast<const Term&>(condition));
  });
  return {term_of(Kind::scalar, iterations), term_of(Kind::scalar, converged)};
}

void stay_on_host() {
  if (Rehearsal* rehearsal = Rehearsal::active()) rehearsal->note_host_work();
}

/// Calls the function with the GIL, for a caller that has released it.
std::function<void()> locking(const nb::callable& function) {
  return [&function] {
    const InCallback lines(place_in_python);
    const nb::gil_scoped_acquire gil;
    function();
  };
}

}  // namespace

void bind_loops(nb::module_& module) {
  module.def("iterate", iterate_body);
  module.def(
      "explain_block", [](const nb::callable& statements) { return explain_block(locking(statements)); },
      Unlocked());
  module.def(
      "aside", [](const nb::callable& work) { Recording::aside(locking(work)); }, Unlocked());
  module.def("is_recording", [] { return Recording::active() != nullptr; });
  module.def("stay_on_host", stay_on_host);
  module.def("rehearse_again", [] {
    if (Rehearsal* rehearsal = Rehearsal::active()) rehearsal->note_incomplete();
  });
  module.def(
      "read_scalar",
      [](const Term& scalar) {
        stay_on_host();
        return read_scalar(*dense_of(scalar));
      },
      Unlocked());
  module.def(
      "zeros",
      [](Kind kind, DType dtype, Index rows, Index cols) {
        return term_of(kind, dense_filled(dtype, rows, cols, Layout::row_major, 0));
      },
      Unlocked());
  module.def("share_memory", [](const Term& a, const Term& b) {
    return a.dense && b.dense && a.dense->buffer && a.dense->buffer == b.dense->buffer;
  });
}

}  // namespace lacuna::detail::python

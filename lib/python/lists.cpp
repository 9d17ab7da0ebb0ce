// Whatever gives or takes lists of indices. Python has those on the host, as NumPy's arrays.
#include "python/term.hpp"

namespace lacuna::detail::python {
namespace {

template <class Find>
HostList list_from(Find find) {
  return numpy_list([&] {
    const GilRelease released;
    return find().to_host();
  }());
}

struct Positions {
  AssemblyPtr assembly;
};

}  // namespace

void bind_lists(nb::module_& module) {
  module.def("argsort",
             [](const Term& vector) { return list_from([&] { return order_of(dense_of(vector)); }); });
  module.def("find",
             [](const Term& vector) { return list_from([&] { return find_nonzeros(*dense_of(vector)); }); });
  module.def("locality_order",
             [](const Term& graph) { return list_from([&] { return locality_order_of(graph.sparse); }); });
  module.def("components",
             [](const Term& graph) { return list_from([&] { return components_of(graph.sparse).labels; }); });
  module.def(
      "levels",
      [](const Term& graph, const Selection& sources) {
        return term_of(Kind::vector, levels_from(graph.sparse, sources));
      },
      Unlocked());
  module.def(
      "position_of",
      [](const Term& vector, bool is_largest) {
        if (is_complex(vector.expression.dtype())) refuse_at_run_time(Misuse::complex_order);
        return position_of(is_largest ? ReduceOp::max : ReduceOp::min, dense_of(vector));
      },
      Unlocked());
  nb::class_<Positions>(module, "Positions")
      .def(
          "__init__",
          [](Positions* self, Index rows, Index cols, const GivenList& down, const GivenList& across) {
            new (self)
                Positions{plan_assembly(current_device(), rows, cols, std::span(down.data(), down.size()),
                                        std::span(across.data(), across.size()), IndexBase::zero)};
          },
          Unlocked())
      .def(
          "assembled",
          [](const Positions& self, const Term& values) {
            return applied(Op::assemble, {&values}, self.assembly);
          },
          Unlocked());
}

}  // namespace lacuna::detail::python

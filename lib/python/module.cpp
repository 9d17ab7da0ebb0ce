// The module itself: errors, signals, devices and streams.
#include <bit>
#include <chrono>

#include "device/foreign_stream.hpp"
#include "python/term.hpp"
#include "solve/direct/cudss/search.hpp"

namespace lacuna::detail::python {
namespace {

template <class... Extra>
void raise(const char* name, const std::exception& error, Extra... extra) {
  const std::string bytes = error.what();
  const nb::object type = nb::module_::import_("lacuna._errors").attr(name);
  const nb::object message =
      nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
  PyErr_SetObject(type.ptr(),
                  type(nb::module_::import_("lacuna._wording").attr("in_python")(message), extra...).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const SingularError& error) {
    raise("SingularError", error, error.block());
  } catch (const ConvergenceError& error) {
    raise("ConvergenceError", error, error.residual());
  } catch (const ShapeError& error) {
    raise("ShapeError", error);
  } catch (const IndexError& error) {
    raise("IndexError", error);
  } catch (const ParseError& error) {
    raise("ParseError", error);
  } catch (const WriteError& error) {
    raise("WriteError", error);
  } catch (const OutOfMemory& error) {
    raise("OutOfMemory", error);
  } catch (const std::bad_alloc& error) {
    raise("OutOfMemory", error);
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const FillInError& error) {
    raise("FillInError", error);
  } catch (const Error& error) {
    raise("ArgumentError", error);
  }
}

CUstream_st* stream_at(std::uintptr_t handle) { return std::bit_cast<CUstream_st*>(handle); }

}  // namespace

GilRelease::GilRelease()
    : watcher_([last = std::chrono::steady_clock::now()](Index /*iteration*/, double /*residual*/) mutable {
        // Taking the GIL from a busy thread costs 5 ms.
        constexpr std::chrono::milliseconds between_looks(100);
        if (std::chrono::steady_clock::now() - last < between_looks) return;
        const nb::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        last = std::chrono::steady_clock::now();
      }) {}

std::shared_ptr<nb::object> shared_object(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

}  // namespace lacuna::detail::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own signature.
  using namespace lacuna::detail;
  using namespace lacuna::detail::python;
  // A user's callback may refer to its own solver, in a cycle that Python can't see.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = LACUNA_VERSION;
  module.def(
      "device_name", [] { return lacuna::Context::current().name(); }, Unlocked());
  module.def(
      "gpu_number", [] { return current_device().ordinal(); }, Unlocked());
  module.def(
      "stream", [] { return reinterpret_cast<std::uintptr_t>(lacuna::Context::current().stream()); },
      Unlocked());
  module.def(
      "wait_for_stream", [](std::uintptr_t handle) { wait_for_stream(current_device(), stream_at(handle)); },
      Unlocked());
  module.def(
      "make_stream_wait",
      [](std::uintptr_t handle) { make_stream_wait(current_device(), stream_at(handle)); }, Unlocked());
  module.def(
      "wait_for_all_streams", [] { wait_for_all_streams(current_device()); }, Unlocked());
  module.def("add_cudss_search_folders", [](const std::vector<nb::bytes>& folders) {
    std::vector<std::string> names;
    names.reserve(folders.size());
    for (const nb::bytes& folder : folders) names.emplace_back(folder.c_str(), folder.size());
    add_cudss_search_folders(std::move(names));
  });
  module.def("synchronize", lacuna::synchronize, Unlocked());
  module.def(
      "release_memory", [] { lacuna::Context::current().release_memory(); }, Unlocked());
  bind_terms(module);
  bind_values(module);
  bind_loops(module);
  bind_writes(module);
  bind_views(module);
  bind_arrays(module);
  bind_solvers(module);
  bind_blocks(module);
  bind_lists(module);
  bind_files(module);
  bind_derivatives(module);
}

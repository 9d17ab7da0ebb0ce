#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <vector>

#include "lacuna/base/config.hpp"

// NVIDIA's cuDSS 1, which is loaded at run time. A build doesn't have its headers, so this declares the part
// of its interface that is used.
namespace lacuna::detail::cudss {

using Object = void*;
using Status = int;

enum Type : std::uint8_t { real_double = 1, complex_double = 5, int32 = 10 };
enum Phase : std::uint16_t { analyse = 3, factorise = 4, substitute = 1008 };
enum Structure : std::uint8_t { general, symmetric, hermitian, symmetric_definite, hermitian_definite };

/// A setting and its value.
using Setting = std::pair<int, int>;

inline constexpr Setting diagonal_pivots{7, 4};

inline constexpr Setting deterministic{24, 1};
constexpr Setting solve_mode(bool is_adjoint, bool is_complex) {
  return {4, !is_adjoint ? 0 : is_complex ? 2 : 1};
}
constexpr Setting matching(bool is_on) { return {3, is_on ? 6 : 0}; }
constexpr Setting tree_levels(int levels) { return {17, levels}; }

enum Datum : std::uint8_t {
  failed_pivot = 0,
  factor_entries = 1,
  replaced_pivots = 2,
  pivots = 8,
  user_order = 9,
  row_scales = 15,
  col_scales = 16,
  user_tree = 21
};

struct Allocator {
  void* context;
  int (*allocate)(void* context, void** memory, std::size_t bytes, CUstream_st* stream);
  int (*release)(void* context, void* memory, std::size_t bytes, CUstream_st* stream);
  std::array<char, 64> name;
};

void check_status(Status status, const char* routine);

/// Calling it checks the status.
template <class... Arguments>
struct Routine {
  const char* name;
  Status (*unchecked)(Arguments...) = nullptr;

  void operator()(Arguments... arguments) const { check_status(unchecked(arguments...), name); }
};

struct Library {
  std::string version;
  std::filesystem::path threading_layer;

  Routine<Object*> create{"cudssCreate"};
  Routine<Object> destroy{"cudssDestroy"};
  Routine<Object, CUstream_st*> set_stream{"cudssSetStream"};
  Routine<Object, const char*> set_threading_layer{"cudssSetThreadingLayer"};
  Routine<Object, const Allocator*> set_allocator{"cudssSetDeviceMemHandler"};
  Routine<Object*> create_config{"cudssConfigCreate"};
  Routine<Object> destroy_config{"cudssConfigDestroy"};
  Routine<Object, int, const void*, std::size_t> set_config{"cudssConfigSet"};
  Routine<Object, Object*> create_data{"cudssDataCreate"};
  Routine<Object, Object> destroy_data{"cudssDataDestroy"};
  Routine<Object, Object, int, const void*, std::size_t> set_data{"cudssDataSet"};
  Routine<Object, Object, int, void*, std::size_t, std::size_t*> get_data{"cudssDataGet"};
  Routine<Object*, Index, Index, Index, const void*, int, int> create_dense{"cudssMatrixCreateDn"};
  Routine<Object*, Index, Index, Index, const void*, const void*, const void*, const void*, int, int, int,
          int, int, int>
      create_csr{"cudssMatrixCreateCsr"};
  Routine<Object> destroy_matrix{"cudssMatrixDestroy"};
  Routine<Object, int, Object, Object, Object, Object, Object> execute{"cudssExecute"};
};

struct Search {
  std::optional<Library> library;
  std::string failure;  // Without a library, the first file that exists but didn't load, and why.
};

/// Throws Error if LACUNA_CUDSS names something that can't be loaded.
Search search();

/// From the first search. Null if it isn't installed.
const Library* library();

/// Once the program is ending, the library may have been torn down before our objects.
bool is_shut_down();

/// The files to try, in order.
std::vector<std::filesystem::path> candidate_files();

/// Says how to install cuDSS, or why the installed one didn't load.
std::string how_to_install();

}  // namespace lacuna::detail::cudss

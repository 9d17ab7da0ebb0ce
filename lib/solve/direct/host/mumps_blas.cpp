// The BLAS routines that do MUMPS's work. OpenBLAS's own threads would change the bits with their number, so
// these share out parts that depend on the shapes alone. They are hidden, so only the MUMPS that is linked in
// finds them.
#include <cblas.h>

#include "backend/cpu/dense_product.hpp"
#include "device/threads.hpp"

namespace lacuna::detail {
namespace {

bool is_letter(const char* option, char capital) { return std::toupper(*option) == capital; }

/// As it is after Fortran's "N", "T" or "C".
BlasArray fortran_array(const char* operation, void* data, int rows, int cols, int stride) {
  return {data,
          rows,
          cols,
          stride,
          is_letter(operation, 'N') ? Layout::col_major : Layout::row_major,
          is_letter(operation, 'C')};
}

template <class T>
void solve_triangle_in_parts(const char* side, const char* triangle, const char* operation,
                             const char* diagonal, int rows, int cols, const T* alpha, const T* a,
                             int a_stride, T* b, int b_stride) {
  constexpr Index grain = 1 << 19;  // Multiplications, as in a part of a dense product.
  constexpr Index narrowest = 64;   // Each part packs the triangle again.
  const bool is_left = is_letter(side, 'L');
  const Index size = is_left ? rows : cols;
  const Index sides = is_left ? cols : rows;
  const Index parts =
      lesser(task_count(size * size * sides / 2, grain), greater<Index>(sides / narrowest, 1));
  share_tasks(parts, [&](Index part, int /*thread*/) {
    const OneThread alone;
    const Index first = even_cut(sides, part, parts);
    const auto count = static_cast<int>(even_cut(sides, part + 1, parts) - first);
    const auto call = [&](auto trsm, auto factor) {
      trsm(CblasColMajor, is_left ? CblasLeft : CblasRight,
           is_letter(triangle, 'U') ? CblasUpper : CblasLower,
           is_letter(operation, 'N')   ? CblasNoTrans
           : is_letter(operation, 'T') ? CblasTrans
                                       : CblasConjTrans,
           is_letter(diagonal, 'U') ? CblasUnit : CblasNonUnit, is_left ? rows : count,
           is_left ? count : cols, factor, a, a_stride, b + first * (is_left ? b_stride : 1), b_stride);
    };
    if constexpr (std::same_as<T, double>) {
      call(cblas_dtrsm, *alpha);
    } else {
      call(cblas_ztrsm, alpha);
    }
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define LACUNA_MUMPS_BLAS(T, letter)                                                                        \
  extern "C" [[gnu::visibility("hidden")]] void letter##gemm_(                                              \
      const char* a_operation, const char* b_operation, const int* rows, const int* cols, const int* depth, \
      const T* alpha, T* a, const int* a_stride, T* b, const int* b_stride, const T* beta, T* c,            \
      const int* c_stride) {                                                                                \
    multiply_dense({dtype_of<T>,                                                                            \
                    *alpha,                                                                                 \
                    *beta,                                                                                  \
                    fortran_array(a_operation, a, *rows, *depth, *a_stride),                                \
                    fortran_array(b_operation, b, *depth, *cols, *b_stride),                                \
                    {c, *rows, *cols, *c_stride}});                                                         \
  }                                                                                                         \
  extern "C" [[gnu::visibility("hidden")]] void letter##trsm_(                                              \
      const char* side, const char* triangle, const char* operation, const char* diagonal, const int* rows, \
      const int* cols, const T* alpha, const T* a, const int* a_stride, T* b, const int* b_stride) {        \
    solve_triangle_in_parts(side, triangle, operation, diagonal, *rows, *cols, alpha, a, *a_stride, b,      \
                            *b_stride);                                                                     \
  }                                                                                                         \
  extern "C" [[gnu::visibility("hidden")]] void letter##gemv_(                                              \
      const char* operation, const int* rows, const int* cols, const T* alpha, T* a, const int* stride,     \
      T* x, const int* x_step, const T* beta, T* y, const int* y_step) {                                    \
    const auto [length, depth] =                                                                            \
        is_letter(operation, 'N') ? std::pair(*rows, *cols) : std::pair(*cols, *rows);                      \
    multiply_dense({dtype_of<T>,                                                                            \
                    *alpha,                                                                                 \
                    *beta,                                                                                  \
                    fortran_array(operation, a, length, depth, *stride),                                    \
                    {x, depth, 1, *x_step, Layout::row_major},                                              \
                    {y, length, 1, *y_step, Layout::row_major}});                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace

LACUNA_MUMPS_BLAS(double, d)
LACUNA_MUMPS_BLAS(std::complex<double>, z)
#undef LACUNA_MUMPS_BLAS

}  // namespace lacuna::detail

#pragma once

#include <complex>
#include <cstddef>

// The routines of LAPACK that Lacuna calls. They come with the BLAS library, which has no header for them.
extern "C" {
using LapackLu = void(const int* rows, const int* cols, void* values, const int* stride, int* swaps,
                      int* status);
using LapackLuSolve = void(const char* operation, const int* size, const int* columns, const void* factors,
                           const int* stride, const int* swaps, void* sides, const int* side_stride,
                           int* status, std::size_t operation_length);
using LapackCholesky = void(const char* triangle, const int* size, void* values, const int* stride,
                            int* status, std::size_t triangle_length);
using LapackCholeskySolve = void(const char* triangle, const int* size, const int* columns,
                                 const void* factor, const int* stride, void* sides, const int* side_stride,
                                 int* status, std::size_t triangle_length);
LapackLu sgetrf_, dgetrf_, cgetrf_, zgetrf_;
LapackLuSolve dgetrs_, zgetrs_;
LapackCholesky dpotrf_, zpotrf_;
LapackCholeskySolve dpotrs_, zpotrs_;
// NOLINTBEGIN(readability-identifier-naming): Fortran's names.
void dgeev_(const char* left, const char* right, const int* size, double* matrix, const int* stride,
            double* real_parts, double* imaginary_parts, double* left_vectors, const int* left_stride,
            double* vectors, const int* vector_stride, double* work, const int* work_size, int* status,
            std::size_t left_length, std::size_t right_length);
void zgeev_(const char* left, const char* right, const int* size, std::complex<double>* matrix,
            const int* stride, std::complex<double>* values, std::complex<double>* left_vectors,
            const int* left_stride, std::complex<double>* vectors, const int* vector_stride,
            std::complex<double>* work, const int* work_size, double* real_work, int* status,
            std::size_t left_length, std::size_t right_length);
void dgesdd_(const char* job, const int* rows, const int* cols, double* matrix, const int* stride,
             double* values, double* left, const int* left_stride, double* right_adjoint,
             const int* right_stride, double* work, const int* work_size, int* integer_work, int* status,
             std::size_t job_length);
void zgesdd_(const char* job, const int* rows, const int* cols, std::complex<double>* matrix,
             const int* stride, double* values, std::complex<double>* left, const int* left_stride,
             std::complex<double>* right_adjoint, const int* right_stride, std::complex<double>* work,
             const int* work_size, double* real_work, int* integer_work, int* status, std::size_t job_length);
// NOLINTEND(readability-identifier-naming)
}

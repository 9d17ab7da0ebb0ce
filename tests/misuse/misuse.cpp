// None of these compiles. Each must be refused with the words beside it, which check.cmake looks for.
#include <lacuna/interop/eigen.hpp>

namespace la = lacuna;

extern la::Vector<double> x;
extern la::Vector<float> single;
extern la::Vector<std::complex<double>> z;
extern la::Matrix<double> D;
extern la::SparseMatrix<double> A;
extern la::Blocks<double> Ls;
extern la::BlockStatus status;

void narrowing() { single = x; }     // would lose precision or an imaginary part: use cast<U>()
void dense_to_sparse() { A = D; }    // doesn't assign to a SparseMatrix: use sparse(D)
void matrix_to_vector() { x = D; }   // Vectors and matrices don't assign to each other
void matrix_to_blocks() { Ls = D; }  // Blocks and matrices don't assign to each other
void read_only() { la::wrap(std::as_const(x).data(), 1) = x; }  // This view is read-only
void strided_array() { la::Matrix<double>(1, 1, D.col(0)); }    // A view may have gaps
void two_vectors() { eval(x * x); }                             // Two vectors have no matrix product
void blocks_product() { Ls* D; }                                // Blocks have no matrix product
void array_division() { x / x; }                                // Only a number divides with '/'
void blocks_transpose() { transpose(Ls); }                      // Blocks have no transpose
void vector_plus_matrix() { x + D; }   // A vector and a matrix don't combine element by element
void blocks_plus_matrix() { Ls + D; }  // Blocks combine element by element only with Blocks
void members_plus_matrix() { la::SparseBlocks<double>() + D; }      // SparseBlocks combine only with
void members_to_matrix() { A = la::SparseBlocks<double>(); }        // SparseBlocks assign only to and from
void fill_in() { exp(A); }                                          // This would fill in a sparse matrix
void complex_order() { max(z); }                                    // Complex numbers have no order
void dropped_part() { la::cast<double>(z); }                        // A cast doesn't drop an imaginary part
void blocks_norm() { norm(Ls, la::Norm::one); }                     // Blocks have only the Frobenius norm
void vector_diagonal() { diagonal(x); }                             // diagonal() takes a matrix
void block_count() { la::block_matrix<2, 2>(A, A, A); }             // takes Rows * Cols blocks
void matrix_find() { find(D); }                                     // find() takes a vector
void assembled_type() { la::Assembler<float>(1, 1, {0}, {0})(x); }  // These values would lose precision
void plain_value() { la::value_and_gradient(std::rand, x); }        // must return a real Scalar
void status_for_sparse() { solve(A, x, status); }                   // This takes blockdiag(Ls)
void sparse_side() { solve(A, A); }                                 // The right-hand side must be dense
void bare_blocks() { solve(Ls, x); }                                // solve() takes a matrix or an operator
void solver_of_vector() { solver(x); }                              // A solver takes a matrix or an operator
void solver_type() { la::Solver<float>{A}; }  // This matrix doesn't fit the solver's scalar type
void solver_precision() { solve(solver(la::cast<float>(A)), x); }     // The solver has less precision
void factors() { solve(solver(blockdiag(la::cast<float>(Ls))), x); }  // The factors have less precision
void const_guess() { solver(A).improve(std::as_const(x), x); }        // improve() writes its guess
void number_to_vector() { x = 0; }                                    // use x.fill(value)
void element_of_vector() { x(0) = 1; }                                // write an element with x.set(i, value)
double row_times_column() { return transpose(x) * A * x; }            // for a number, write dot(x, A * y)
void stored_mask() { x(x); }                                          // write x(mask != 0) for a stored mask
void mask_of_matrix() { D(D < 0); }                                   // write D = where(mask, value, D)
void loop_result() { la::iterate({}, std::true_type()); }             // returns nothing, or a Condition
void write_blocks() { write("a.mtx", Ls); }                           // No file format has Blocks
void eigen_blocks() { to_eigen(Ls); }                                 // Eigen has no Blocks
void unknown_type() {
  elementwise([](double v) { return 1.0L * v; }, x);
}  // scalar types: use float, double

// lacuna-solve: solves a system from files, and shows what it did.
#include <chrono>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <lacuna/lacuna.hpp>

#include "base/watcher.hpp"
#include "io/read.hpp"
#include "solve/scaling.hpp"
#include "solve/triangular.hpp"

namespace lacuna::detail {
namespace {

constexpr const char* usage = R"(usage: lacuna-solve FILE [RHS] [-o OUT]

Solves A x = b, and shows the matrix, the method, the times and the true residual.

  FILE    The matrix: Matrix Market, a SuiteSparse archive, .npz, .npy, PETSc or AmgX.
  RHS     The right-hand side, with one column or several. Without it, b is the one that
          FILE holds, or else A times a vector of ones.
  -o OUT  Writes x there, as .npy, .npz or .petsc, or else as Matrix Market.

A matrix that isn't square gets the least-squares solution. The exit status is 0 for a
solution, 1 for a system that wasn't solved or a file that wasn't read, and 2 for misuse.
)";

struct Paths {
  std::string matrix;
  std::string right_side;
  std::string output;
};

/// Nothing if the arguments don't fit.
std::optional<Paths> paths_from(std::span<char* const> arguments) {
  Paths paths;
  for (auto next = arguments.begin(); next != arguments.end(); ++next) {
    const bool is_output = std::string_view(*next) == "-o" && next + 1 != arguments.end();
    std::string& path = is_output ? paths.output : paths.matrix.empty() ? paths.matrix : paths.right_side;
    if (!path.empty() || (!is_output && **next == '-')) return std::nullopt;
    path = is_output ? *++next : *next;
    if (path.empty()) return std::nullopt;
  }
  return paths.matrix.empty() ? std::nullopt : std::optional(paths);
}

/// A long solve shouldn't end in a file that can't be written, or replace its own input.
void check_output(const Paths& paths) {
  if (paths.output.empty()) return;
  std::error_code absent;
  for (const std::string& input : {paths.matrix, paths.right_side}) {
    if (std::filesystem::equivalent(input, paths.output, absent))
      fail<WriteError>(paths.output, ": this is also an input; choose another name");
  }
  if (!std::filesystem::is_directory(std::filesystem::absolute(paths.output).parent_path(), absent))
    fail<WriteError>(paths.output, ": its folder doesn't exist");
}

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// Waits for the device, and starts again.
  double lap() {
    synchronize();
    const double taken = seconds();
    start_ = std::chrono::steady_clock::now();
    return taken;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

std::ostream& heading(const char* name) { return std::cout << std::left << std::setw(12) << name; }

void show_matrix(const SparsePtr& a) {
  heading("Matrix") << a->rows << " x " << a->cols << (is_complex(a->dtype()) ? ", complex" : ", real")
                    << ", with " << a->values->rows << " entries\n";
  if (a->values->rows == 0) return;
  const AnyExpression lengths = row_sums_of({Op::spones, {abs_of(a)}});
  heading("Rows") << "from " << static_cast<Index>(reduced(ReduceOp::min, lengths)) << " to "
                  << static_cast<Index>(reduced(ReduceOp::max, lengths)) << " entries each, of sizes up to "
                  << reduced(ReduceOp::abs_max, AnyVector(a->values)) << '\n';
  if (a->rows == a->cols) {
    heading("Structure") << (is_hermitian(a)   ? (is_complex(a->dtype()) ? "Hermitian" : "symmetric")
                             : is_symmetric(a) ? "complex symmetric"
                                               : "not symmetric")
                         << (first_bad_pivot(*a, true) < 0 ? ", with a positive diagonal"
                             : first_bad_pivot(*a) < 0     ? ", with no zero on the diagonal"
                                                           : ", with zeros on the diagonal")
                         << '\n';
  }
  constexpr int picture_width = 40;
  std::cout << spy_text(*a, picture_width) << std::flush;
}

/// Null if there is none.
DensePtr right_side_from(const Paths& paths, Index rows) {
  if (paths.right_side.empty()) {
    try {
      return rows > 1 && std::filesystem::is_regular_file(paths.matrix)
                 ? read_dense_array(paths.matrix, {Kind::vector, DType::f64, {}, true}, Layout::col_major)
                 : nullptr;
    } catch (const NoVector&) {
      return nullptr;
    }
  }
  try {
    return read_dense_array(paths.right_side, {Kind::vector, DType::f64, {}, true}, Layout::col_major);
  } catch (const NoVector&) {
    return read_dense_array(paths.right_side, {Kind::matrix, DType::f64, {}, true}, Layout::col_major);
  }
}

void solve_files(const Paths& paths) {
  check_output(paths);
  heading("Device") << Context::current().name() << std::endl;
  std::cout << std::setprecision(3);
  Stopwatch clock;
  const SparsePtr a = read_sparse_matrix(paths.matrix, {Kind::sparse, DType::f64, {}, true});
  DensePtr b = a->cols > 1 || !paths.right_side.empty() ? right_side_from(paths, a->rows) : nullptr;
  const double reading = clock.lap();
  show_matrix(a);
  const bool is_made_up = !b;
  if (is_made_up)
    assign_to(b = dense_shape(a->dtype(), 0, 1),
              a * AnyVector(dense_filled(DType::f64, a->cols, 1, Layout::row_major, 1)));
  heading("Right side") << (is_made_up
                                ? "A times a vector of ones"
                                : "from " + (paths.right_side.empty() ? paths.matrix : paths.right_side))
                        << std::endl;
  if (b->rows != a->rows)
    fail<ShapeError>("the matrix has ", a->rows, " rows, but the right-hand side has ", b->rows);

  clock.lap();
  const bool is_square = a->rows == a->cols;
  const OperatorPtr inverse = make_solver(a->dtype(), {{a->rows, a->cols}, [&] { return SparsePtr(a); }},
                                          state_of(is_square ? Method() : lsmr()), {});
  const double setting_up = clock.lap();
  heading("Method") << inverse->describe() << std::endl;

  // The first lines come soon, and later ones ever more rarely.
  const Watcher progress([&, next = Index{1}](Index iteration, double residual) mutable {
    if (iteration < next) return;
    next = 2 * iteration;
    heading("Progress") << "iteration " << iteration << ", residual " << residual << ", after "
                        << clock.seconds() << " s" << std::endl;
  });
  const DensePtr x = dense_shape(promote(a->dtype(), b->dtype), 0, b->cols);
  assign_to(x, inverse * as_block(b));
  const double solving = clock.lap();

  heading("Result") << last_report(*inverse);
  heading("Times") << "reading " << reading << " s, set-up " << setting_up << " s, solving " << solving
                   << " s\n";
  const double size = norm_of(as_block(b));
  heading("Residual") << "norm(b - A x) / norm(b) = "
                      << (size > 0 ? norm_of(as_block(b) - a * as_block(x)) / size : 0) << '\n';
  if (is_made_up && is_square && a->rows > 0)
    heading("Error") << "the largest of abs(x - 1) = " << reduced(ReduceOp::abs_max, as_block(x) - 1.0)
                     << '\n';
  if (paths.output.empty()) return;
  write_file(paths.output, *x, x->cols == 1 ? Kind::vector : Kind::matrix, Compression::none);
  heading("Solution") << "is in " << paths.output << '\n';
}

}  // namespace
}  // namespace lacuna::detail

int main(int argc, char** argv) {
  const std::span<char* const> arguments(argv + 1, argv + argc);
  const bool asks_for_help =
      argc == 2 && (std::string_view(argv[1]) == "--help" || std::string_view(argv[1]) == "-h");
  const auto paths = lacuna::detail::paths_from(arguments);
  if (!paths) {
    (asks_for_help ? std::cout : std::cerr) << lacuna::detail::usage;
    return asks_for_help ? 0 : 2;
  }
  try {
    lacuna::detail::solve_files(*paths);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "lacuna-solve: " << error.what() << '\n';
    return 1;
  }
}

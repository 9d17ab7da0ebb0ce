// lacuna-solve: solves a system from files, and shows what it did.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <lacuna/lacuna.hpp>

#include "base/watcher.hpp"
#include "io/formats/read.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"

namespace lacuna::detail {
namespace {

constexpr const char* usage = R"(usage: lacuna-solve FILE [RHS] [-o OUT] [OPTION VALUE]...

Solves A x = b, and shows the matrix, the method, the times and the true residual.

  FILE    The matrix: Matrix Market, a SuiteSparse archive, .npz, .npy, PETSc, AmgX,
          Harwell-Boeing or a plain table.
  RHS     The right-hand side, with one column or several. Without it, b is the one that
          FILE holds, or else A times a vector of ones.
  -o OUT  Writes x there, as .npy, .npz or .petsc, or else as Matrix Market.

A file that can be read in two ways is refused, and one of these options settles it:

  --heading         true or false: whether a plain table's first line is a heading.
  --petsc_values    float32, float64, float128, complex64, complex128 or complex256.
  --petsc_triangle  triangular, symmetric or hermitian: what an upper triangle stands for.

A matrix that isn't square gets the least-squares solution. The exit status is 0 for a
solution, 1 for a system that wasn't solved or a file that wasn't read, and 2 for misuse.
)";

struct Arguments {
  std::string matrix;
  std::string right_side;
  std::string output;
  ReadOptions options;
};

/// The words are in the order of the option's values. False if this is none of them.
template <class Value>
bool set_option(std::optional<Value>& option, std::string_view word,
                std::initializer_list<std::string_view> words) {
  const auto* found = std::ranges::find(words, word);
  if (found != words.end()) option = static_cast<Value>(found - words.begin());
  return found != words.end();
}

bool set_option(ReadOptions& options, std::string name, std::string_view word) {
  std::ranges::replace(name, '-', '_');
  if (name == "heading") return set_option(options.heading, word, {"false", "true"});
  if (name == "petsc_triangle")
    return set_option(options.petsc_triangle, word, {"triangular", "symmetric", "hermitian"});
  return name == "petsc_values" &&
         set_option(options.petsc_values, word,
                    {"float32", "float64", "float128", "complex64", "complex128", "complex256"});
}

/// Nothing if the arguments don't fit.
std::optional<Arguments> arguments_from(std::span<char* const> arguments) {
  Arguments given;
  for (auto next = arguments.begin(); next != arguments.end(); ++next) {
    if (std::string_view(*next).starts_with("--")) {
      const std::string name = *next + 2;
      if (++next == arguments.end() || !set_option(given.options, name, *next)) return std::nullopt;
      continue;
    }
    const bool is_output = std::string_view(*next) == "-o" && next + 1 != arguments.end();
    std::string& path = is_output ? given.output : given.matrix.empty() ? given.matrix : given.right_side;
    if (!path.empty() || (!is_output && **next == '-')) return std::nullopt;
    path = is_output ? *++next : *next;
    if (path.empty()) return std::nullopt;
  }
  return given.matrix.empty() ? std::nullopt : std::optional(given);
}

/// A long solve shouldn't end in a file that can't be written, or replace its own input.
void check_output(const Arguments& given) {
  if (given.output.empty()) return;
  std::error_code absent;
  for (const std::string& input : {given.matrix, given.right_side}) {
    if (std::filesystem::equivalent(input, given.output, absent))
      fail<WriteError>(given.output, ": this is also an input; choose another name");
  }
  if (!std::filesystem::is_directory(std::filesystem::absolute(given.output).parent_path(), absent))
    fail<WriteError>(given.output, ": its folder doesn't exist");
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
  const AnyExpression lengths = row_sums(spones(abs(a)));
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
DensePtr right_side_from(const Arguments& given, Index rows) {
  // A pipe can't be read again.
  if (given.right_side.empty())
    return std::filesystem::is_regular_file(given.matrix)
               ? read_right_sides(given.matrix, given.options, rows, false)
               : nullptr;
  return read_right_sides(given.right_side, given.options, rows, true);
}

void solve_files(const Arguments& given) {
  check_output(given);
  heading("Device") << Context::current().name() << std::endl;
  std::cout << std::setprecision(3);
  Stopwatch clock;
  const SparsePtr a = read_sparse_matrix(given.matrix, {Kind::sparse, DType::f64, given.options, true});
  DensePtr b = right_side_from(given, a->rows);
  const double reading = clock.lap();
  show_matrix(a);
  const bool is_made_up = !b;
  if (is_made_up)
    assign_to(b = dense_shape(a->dtype(), 0, 1),
              a * AnyVector(dense_filled(DType::f64, a->cols, 1, Layout::row_major, 1)));
  heading("Right side") << (is_made_up
                                ? "A times a vector of ones"
                                : "from " + (given.right_side.empty() ? given.matrix : given.right_side))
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
  if (given.output.empty()) return;
  write_file(given.output, *x, x->cols == 1 ? Kind::vector : Kind::matrix, Compression::none);
  heading("Solution") << "is in " << given.output << '\n';
}

}  // namespace
}  // namespace lacuna::detail

int main(int argc, char** argv) {
  const std::span<char* const> arguments(argv + 1, argv + argc);
  const bool asks_for_help =
      argc == 2 && (std::string_view(argv[1]) == "--help" || std::string_view(argv[1]) == "-h");
  const auto given = lacuna::detail::arguments_from(arguments);
  if (!given) {
    (asks_for_help ? std::cout : std::cerr) << lacuna::detail::usage;
    return asks_for_help ? 0 : 2;
  }
  try {
    lacuna::detail::solve_files(*given);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "lacuna-solve: " << error.what() << '\n';
    return 1;
  }
}

#include <filesystem>
#include <iostream>
#include <map>

#include "cases.hpp"

namespace {

constexpr const char* usage =
    "usage: lacuna-bench [FILTER...] [--csv FILE] [--matrix FILE.mtx] [--systems FOLDER]\n"
    "Times the cases whose names contain a filter, such as spmv/ or blocks/10/f64, or else your matrix.\n"
    "The system, app and batch cases need the folder that the make_ scripts in tests/bench write.\n";

/// Products with a matrix take magnitudes as values, in double precision.
void time_users_matrix(bench::Report& report, const std::string& path) {
  const std::string name = std::filesystem::path(path).stem();
  const lacuna::SparseMatrix<double> a = abs(lacuna::read_sparse<std::complex<double>>(path));
  if (a.nnz() == 0) throw lacuna::Error(path + " has no entries to time");
  const lacuna::Vector<double> x(a.cols());
  a.optimize();
  std::cout << spy(a, 32) << explain(lacuna::Vector<double>(), a * x);
  bench::file_case(report, "spmv-real/" + name, path);
  for (const lacuna::Index width : {8, 64})
    bench::spmm_case(report, bench::case_name<double>("spmm", name, width), a, width);
  if (a.rows() == a.cols()) bench::spgemm_case(report, name, a);
}

int run(const std::vector<std::string>& arguments) {
  std::vector<std::string> filters;
  std::string csv;
  std::string matrix;
  std::string systems;
  const std::map<std::string, std::string*> options{
      {"--csv", &csv}, {"--matrix", &matrix}, {"--systems", &systems}};
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    if (options.contains(*argument) && argument + 1 != arguments.end()) {
      std::string& value = *options.at(*argument);
      value = *++argument;
    } else if (argument->starts_with("-")) {
      std::cerr << usage;
      return *argument == "--help" ? 0 : 2;
    } else {
      filters.push_back(*argument);
    }
  }
  const lacuna::ContextScope scope(lacuna::Context::cuda());
  std::cout << lacuna::Context::current().name()
            << "; times in microseconds, and in brackets as a multiple of Lacuna's\n";
  bench::Report report(filters, csv);
  if (!matrix.empty()) time_users_matrix(report, matrix);
  if (matrix.empty() || !filters.empty()) {
    bench::spmv_cases(report);
    bench::spmm_cases(report);
    bench::cpu_cases(report);
    bench::sddmm_cases(report);
    bench::mixed_layout_cases(report);
    bench::block_cases(report);
    bench::spgemm_cases(report);
    bench::sparse_cases(report);
    bench::solve_cases(report);
    bench::formula_cases(report);
    bench::semiring_cases(report);
    bench::spectra_cases(report, systems);
    if (!systems.empty()) bench::batch_cases(report, systems);
    if (!systems.empty()) bench::system_cases(report, systems);
  }
  if (report.case_count() == 0) throw lacuna::Error("no case matches the filters");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "lacuna-bench: " << error.what() << '\n';
    return 1;
  }
}

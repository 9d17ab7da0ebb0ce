#include "cases.hpp"
#include "inputs.hpp"

namespace bench {

void semiring_cases(Report& report) {
  for (const std::string input : {"3d7", "mesh", "rmat"}) {
    const std::string name = "min-plus/" + input;
    if (!report.wants(name)) continue;
    const auto a = make_matrix<double>(input);
    const auto x = random_vector<double>(a.cols());
    la::Vector<double> y;
    const double ordinary = time_repeated([&] { y = a * x; });
    const double ours = time_repeated([&] { y = product(a, x, la::min_plus); });
    // A matrix on the right takes a kernel with one thread for each row.
    const la::Vector<double> by_columns = flatten(product(a, repeat_cols(x, 1), la::min_plus));
    if (any_of(y != by_columns)) fail<la::Error>(name, ": the two kernels disagree");
    report.add(name, {{"lacuna", ours}, {"plus-times", ordinary}});
  }
}

}  // namespace bench

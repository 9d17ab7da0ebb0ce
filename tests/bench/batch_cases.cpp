// Batches of sparse systems with one pattern, from the files that make_batches.py writes.
#include <fstream>

#include "cases.hpp"

namespace bench {
namespace {

class StoredBatch {
 public:
  explicit StoredBatch(const std::string& path) : path_(path), file_(path, std::ios::binary) {
    const std::vector<Index> sizes = next<Index>(3);
    offsets_ = next<std::int32_t>(sizes[0] + 1);
    columns_ = next<std::int32_t>(sizes[1]);
    values_ = la::Matrix<double>(sizes[2], sizes[1], next<double>(sizes[2] * sizes[1]));
    b = la::Vector<double>(next<double>(sizes[2] * sizes[0]));
  }

  /// With a new pattern each time, about which nothing is known.
  la::SparseBlocks<double> members() const {
    const Index rows = std::ssize(offsets_) - 1;
    return {la::SparseMatrix<double>::from_csr(rows, rows, offsets_, columns_,
                                               std::vector<double>(columns_.size())),
            values_};
  }

  la::Vector<double> b;

 private:
  template <class T>
  std::vector<T> next(Index count) {
    std::vector<T> part(static_cast<std::size_t>(count));
    if (!file_.read(reinterpret_cast<char*>(part.data()), count * Index{sizeof(T)}))
      fail<la::Error>("can't read ", path_, "; make_batches.py in tests/bench writes it");
    return part;
  }

  std::string path_;
  std::ifstream file_;
  std::vector<std::int32_t> offsets_;
  std::vector<std::int32_t> columns_;
  la::Matrix<double> values_;
};

void batch_case(Report& report, const std::string& name, const std::string& folder) {
  const StoredBatch stored(folder + "/" + name + ".bin");
  la::SparseBlocks<double> js;
  la::Vector<double> x(stored.b.size());
  la::BlockStatus status;
  const auto checked = [&](double time) {
    const auto norms = [&](const auto& vector) {
      return row_norms(reshape(vector, js.count(), js.rows() / js.count()));
    };
    const double worst = max(divide(norms(stored.b - blockdiag(js) * x), norms(stored.b))).value();
    if (!status.ok() || !(worst <= 1e-8)) fail<la::Error>(name, ": a member's relative residual is ", worst);
    x.fill(0);
    return time;
  };
  const auto solve_once = [&] { x = solve(blockdiag(js), stored.b, status); };
  report.add("batch/" + name, {{"lacuna", checked(wall_time(
                                              [&] {
                                                js = la::SparseBlocks<double>();
                                                js = stored.members();
                                              },
                                              solve_once))}});
  auto kept = solver(blockdiag(js), status);
  const auto new_values = [&] { js *= 1.01; };
  const double with_solver = checked(wall_time(new_values, [&] {
    kept.update(blockdiag(js), status);
    x = solve(kept, stored.b);
  }));
  report.add("batch-again/" + name,
             {{"lacuna", with_solver},
              {"one-statement", checked(wall_time(new_values, solve_once))},
              {"solve-only", checked(wall_time([&] { kept.update(blockdiag(js), status); },
                                               [&] { x = solve(kept, stored.b); }))}});
}

}  // namespace

void batch_cases(Report& report, const std::string& folder) {
  for (const std::string name : {"chemistry", "plasma", "power"}) {
    if (report.wants("batch/" + name) || report.wants("batch-again/" + name))
      batch_case(report, name, folder);
  }
}

}  // namespace bench

#include <algorithm>
#include <map>
#include <random>

#include "cases.hpp"
#include "inputs.hpp"

namespace bench {
namespace {

/// The vendor's routes, which work in place on column-major blocks and on the right-hand side.
template <class T>
class VendorBlocks {
  using V = VendorScalar<T>;

 public:
  VendorBlocks(const la::Blocks<T>& blocks, const la::Vector<T>& side)
      : blocks_(blocks),
        side_(side),
        lu_(blocks, la::Layout::col_major),
        x_(side),
        swaps_(gpu().array<int>(side.size())),
        infos_(gpu().array<int>(blocks.count())) {
    const BlockIndex index = host_index_of(blocks);
    for (Index k = 0; k < index.count; ++k) {
      Batch& batch = batches_[static_cast<int>(index.size(k))];
      batch.matrices.push_back(reinterpret_cast<V*>(lu_.data()) + index.first_value(k));
      batch.sides.push_back(reinterpret_cast<V*>(x_.data()) + index.first_row(k));
    }
    for (auto& [size, batch] : batches_) {
      batch.device_matrices =
          gpu().stage(batch.matrices.data(), std::ssize(batch.matrices) * Index{sizeof(V*)});
      batch.device_sides = gpu().stage(batch.sides.data(), std::ssize(batch.sides) * Index{sizeof(V*)});
    }
  }

  const la::Vector<T>& solution() const { return x_; }

  /// getrfBatched and getrsBatched, once for each size.
  double time_batched() {
    const auto getrf =
        routine_for<T>(cublasSgetrfBatched, cublasDgetrfBatched, cublasCgetrfBatched, cublasZgetrfBatched);
    const auto getrs =
        routine_for<T>(cublasSgetrsBatched, cublasDgetrsBatched, cublasCgetrsBatched, cublasZgetrsBatched);
    return time([&] {
      for (const auto& [n, batch] : batches_) {
        const int count = static_cast<int>(batch.matrices.size());
        auto* matrices = static_cast<V**>(batch.device_matrices->data());
        int info = 0;
        check(getrf(vendor().cublas(), n, matrices, n, swaps_.data(), infos_.data(), count),
              "cublasGetrfBatched");
        check(getrs(vendor().cublas(), CUBLAS_OP_N, n, 1, matrices, n, swaps_.data(),
                    static_cast<V**>(batch.device_sides->data()), n, &info, count),
              "cublasGetrsBatched");
      }
    });
  }

  /// cuSOLVER's getrf and getrs on each block in turn, for blocks of one size.
  double time_loop() {
    const auto size_workspace = routine_for<T>(cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize,
                                               cusolverDnCgetrf_bufferSize, cusolverDnZgetrf_bufferSize);
    const auto getrf = routine_for<T>(cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf);
    const auto getrs = routine_for<T>(cusolverDnSgetrs, cusolverDnDgetrs, cusolverDnCgetrs, cusolverDnZgetrs);
    Owned<cusolverDnHandle_t, cusolverDnDestroy> handle;
    check(cusolverDnCreate(handle.put()), "cusolverDnCreate");
    check(cusolverDnSetStream(handle.get(), gpu().stream()), "cusolverDnSetStream");
    const int n = batches_.begin()->first;
    const Batch& batch = batches_.begin()->second;
    int elements = 0;
    check(size_workspace(handle.get(), n, n, batch.matrices[0], n, &elements), "cusolverDnGetrf_bufferSize");
    const auto workspace = gpu().template array<V>(elements);
    return time([&] {
      for (std::size_t k = 0; k < batch.matrices.size(); ++k) {
        check(getrf(handle.get(), n, n, batch.matrices[k], n, workspace.data(), swaps_.data(), infos_.data()),
              "cusolverDnGetrf");
        check(getrs(handle.get(), CUBLAS_OP_N, n, 1, batch.matrices[k], n, swaps_.data(), batch.sides[k], n,
                    infos_.data()),
              "cusolverDnGetrs");
      }
    });
  }

 private:
  struct Batch {
    std::vector<V*> matrices;
    std::vector<V*> sides;
    BufferPtr device_matrices;
    BufferPtr device_sides;
  };

  /// The copies that keep the inputs aren't timed.
  double time(const Work& work) {
    return time_once(
        [&] {
          lu_ = blocks_;
          x_ = side_;
        },
        work);
  }

  const la::Blocks<T>& blocks_;
  const la::Vector<T>& side_;
  la::Blocks<T> lu_;
  la::Vector<T> x_;
  Array<int> swaps_;
  Array<int> infos_;
  std::map<int, Batch> batches_;
};

template <class T>
void solve_case(Report& report, const std::string& name, la::Blocks<T> ls) {
  randomize(ls);
  const auto r = random_vector<T>(ls.rows());
  la::Vector<T> h(ls.rows());
  la::BlockStatus status;
  const double ours = time_repeated([&] { h = solve(blockdiag(ls), r, status); });

  VendorBlocks<T> theirs(ls, r);
  double best = theirs.time_batched();
  require_equal(name, h, theirs.solution());
  // The loop takes seconds on thousands of blocks, and loses by far.
  if (ls.count() <= 64) {
    best = std::min(best, theirs.time_loop());
    require_equal(name, h, theirs.solution());
  }
  const double floor =
      report.floor_for(static_cast<double>((value_count(ls) + 2 * ls.rows()) * Index{sizeof(T)}));
  report.add(name, {{"lacuna", ours}, {"vendor-best", best}, {"floor", floor}});
}

template <class T>
void uniform_cases(Report& report, std::initializer_list<int> sizes) {
  const std::map<int, Index> counts{{3, 4'000'000}, {4, 2'000'000}, {8, 1'000'000}, {10, 1'000'000},
                                    {16, 250'000},  {32, 100'000},  {64, 20'000},   {128, 4000},
                                    {512, 64},      {2048, 8}};
  for (const int size : sizes) {
    const std::string name = "blocks/" + std::to_string(size) + "/" + type_name<T>();
    if (report.wants(name)) solve_case(report, name, la::Blocks<T>(counts.at(size), size));
  }
}

}  // namespace

void block_cases(Report& report) {
  uniform_cases<double>(report, {3, 4, 8, 10, 16, 32, 64, 128, 512, 2048});
  uniform_cases<float>(report, {3, 10, 32});
  uniform_cases<std::complex<double>>(report, {3, 10, 32});
  if (report.wants("blocks-mixed/f64")) {
    std::mt19937 generator(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run times the same sizes.
    std::vector<int> sizes(500'000);
    std::generate(sizes.begin(), sizes.end(),
                  [&] { return std::uniform_int_distribution(1, 32)(generator); });
    solve_case(report, "blocks-mixed/f64", la::Blocks<double>::from_sizes(sizes));
  }
}

}  // namespace bench

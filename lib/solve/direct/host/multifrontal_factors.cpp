// Factors by MUMPS, in the order of the pattern's analysis. It has no Hermitian variant, so it gets such a
// matrix as a real symmetric one of twice the size, which takes as many operations as LU and has the same
// inertia twice.
#include "base/message.hpp"
#include "base/watcher.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/factoriser.hpp"
#include "solve/direct/host/host_factors.hpp"
#include "solve/direct/host/mumps.hpp"

namespace lacuna::detail {
namespace {

/// Calls add(row, col, value) for each entry that MUMPS is to have, whose type is U.
template <class U, class T, class Add>
void each_mumps_entry(const ordering::Graph& pattern, const std::vector<T>& values, bool is_symmetric,
                      Add add) {
  for (ordering::Vertex row = 0; row < pattern.size(); ++row) {
    for (Index entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
      const ordering::Vertex col = pattern.adjacency[entry];
      if (is_symmetric && col > row) break;
      if constexpr (std::same_as<U, T>) {
        add(row, col, values[entry]);
      } else {
        add(2 * row, 2 * col, values[entry].real());
        add(2 * row + 1, 2 * col + 1, values[entry].real());
        if (col == row) continue;
        add(2 * row, 2 * col + 1, -values[entry].imag());
        add(2 * row + 1, 2 * col, values[entry].imag());
      }
    }
  }
}

template <class T, class U>
class MultifrontalFactors final : public HostFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  explicit MultifrontalFactors(const FactorJob& job)
      : symmetry_(job.symmetry),
        analysis_(analysis_of(job.matrix)),
        key_(nullptr, static_cast<int>(job.symmetry) | static_cast<int>(job.replaces_pivots) << 2 |
                          static_cast<int>(job.matrix->dtype()) << 3),
        device_(current_device().shared_from_this()) {}
  MultifrontalFactors(const MultifrontalFactors&) = delete;
  MultifrontalFactors& operator=(const MultifrontalFactors&) = delete;

  ~MultifrontalFactors() override {
    if (!is_reusable_) return;
    analysis_->leave(key_, std::move(mumps_));
    device_->add_cache(analysis_);
  }

  bool factor(const FactorJob& job) {
    if (job.matrix->rows > largest_dimension / parts)
      fail<OutOfMemory>("solve: ", job.matrix->rows, " rows are too many for MUMPS");
    const bool has_order = job.pivoting != Pivoting::partial;
    const ordering::Graph pattern = ordering::graph_of(*job.matrix->pattern);
    const std::vector<T> given = values_on_host<T>(*job.matrix);
    if (has_order) mumps_ = std::static_pointer_cast<Mumps<U>>(analysis_->take(key_));
    MumpsPattern listed{pattern.size() * parts};
    std::vector<U> values;
    const std::size_t most = given.size() * parts * parts;
    values.reserve(most);
    if (!mumps_) listed.rows.reserve(most), listed.cols.reserve(most);
    const auto add = [&](int row, int col, U value) {
      values.push_back(value);
      if (!mumps_) listed.rows.push_back(row + 1), listed.cols.push_back(col + 1);
    };
    each_mumps_entry<U>(pattern, given, symmetry_ != Symmetry::none, add);
    if (!mumps_ && has_order) {
      const ordering::Vertices steps = planned_steps(job.matrix);
      listed.steps.resize(listed.size);
      for (int step = 0; step < listed.size; ++step)
        listed.steps[steps[step / parts] * parts + step % parts] = step + 1;
    }
    mumps_ = Watcher::result_of([mumps = std::move(mumps_), listed = std::move(listed),
                                 values = std::move(values), symmetry = symmetry_, pivoting = job.pivoting,
                                 replaces = job.replaces_pivots]() mutable {
      if (!mumps) mumps = std::make_shared<Mumps<U>>(std::move(listed), symmetry, replaces);
      return mumps->factor(std::move(values), pivoting) ? mumps : nullptr;
    });
    if (!mumps_ || (symmetry_ == Symmetry::definite && mumps_->negative_pivots() > 0)) return false;
    is_reusable_ = has_order;
    const std::string_view version = mumps_->version();
    this->description = host_description(text("MUMPS ", version.substr(0, version.find(' '))),
                                         mumps_->factor_entries(), job.pivoting);
    return true;
  }

  double log_determinant() override { return mumps_->log_determinant() / parts; }
  Index negative_pivots() override { return mumps_->negative_pivots() / parts; }

 private:
  static constexpr int parts = std::same_as<T, U> ? 1 : 2;

  void solve_in_place(Block& x, bool is_adjoint) override {
    const bool conjugates = is_adjoint && !std::same_as<U, double>;
    if (conjugates) x = x.conjugate();
    mumps_->solve(reinterpret_cast<U*>(x.data()), x.cols(), is_adjoint && symmetry_ == Symmetry::none);
    if (conjugates) x = x.conjugate();
  }

  Symmetry symmetry_;
  std::shared_ptr<PatternAnalysis> analysis_;
  PatternAnalysis::Key key_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<Mumps<U>> mumps_;
  bool is_reusable_ = false;  // Its analysis suits any values.
};

FactorsPtr multifrontal_factors(const FactorJob& job) {
  return with_scalar_of(job, [&]<class T>(T) -> FactorsPtr {
    const auto factored = [&]<class U>(U) -> FactorsPtr {
      auto factors = std::make_unique<MultifrontalFactors<T, U>>(job);
      return factors->factor(job) ? std::move(factors) : nullptr;
    };
    return job.symmetry >= Symmetry::hermitian ? factored(0.0) : factored(T{});
  });
}

constexpr std::array multifrontal_variants{FactorVariant{Pivoting::diagonal, Symmetry::definite},
                                           FactorVariant{Pivoting::threshold, Symmetry::hermitian},
                                           FactorVariant{Pivoting::threshold, Symmetry::complex_symmetric},
                                           FactorVariant{Pivoting::threshold, Symmetry::none},
                                           FactorVariant{Pivoting::partial, Symmetry::hermitian},
                                           FactorVariant{Pivoting::partial, Symmetry::none}};

}  // namespace

constinit const Factoriser multifrontal_factoriser{
    .factor = multifrontal_factors,
    .is_on_host = true,
    .is_dense = false,
    .variants = multifrontal_variants,
    // The speeds are two cores'. The slowdown was measured on a cube.
    .costs = {.operations_per_second = 1.5e10,
              .seconds_per_entry = 4e-7,
              .solve_seconds_per_entry = 5e-9,
              .slowdown_without_order = 3,
              .index_bytes = 4,
              .most_operations = 1e13},
    // Uneven columns push the pivots off the diagonal: a grid of 150^2 then took 100 times as long.
    .needs_balanced_columns = true,
};

}  // namespace lacuna::detail

// The systems that make_systems.py and make_applications.py write: time to solution by the wall clock, and
// their products.
#include <algorithm>
#include <iomanip>
#include <iostream>

#include "cases.hpp"
#include "inputs.hpp"
#include "run/context_state.hpp"
#include "stored_system.hpp"

namespace bench {
namespace {

using Sparse = la::SparseMatrix<double>;
using Vector = la::Vector<double>;
using Matrix = la::Matrix<double>;

void require_solved(const Sparse& a, const Vector& x, const Vector& b) {
  const double residual = norm(b - a * x).value() / norm(b).value();
  // On plate, rounding the exact solution leaves more.
  const auto rounding = [&] { return 1e-15 * norm(abs(a) * abs(x)).value() / norm(b).value(); };
  if (!(residual <= 1.001e-8 || residual <= rounding()))
    fail<la::Error>("a solve left a relative residual of ", residual);
}

class SystemCases {
 public:
  SystemCases(Report& report, std::string name, const std::string& folder)
      : report_(report),
        name_(std::move(name)),
        system_(folder + "/" + name_ + ".bin"),
        a_(system_.matrix()) {}

  void whole_job(const std::string& label) {
    const auto& counters = gpu().counters;
    Index bytes_before = 0;
    const double time = wall_time(
        [&] {
          renew();
          gpu().counters.peak_bytes = bytes_before = counters.live_bytes.load();
        },
        [&] { x_ = solve(a_, system_.b); });
    const auto matrix_bytes = static_cast<double>(12 * a_.nnz() + 4 * a_.rows());
    add_checked(label, time);
    std::cout << "  Its peak memory, with vectors, is " << std::setprecision(2)
              << static_cast<double>(counters.peak_bytes - bytes_before) / matrix_bytes
              << " times the matrix's.\n";
  }

  void with_modes(const std::string& label) {
    add_checked(label,
                wall_time([&] { renew(); },
                          [&] { x_ = solve(solver(a_, la::cg(), la::amg(system_.modes)), system_.b); }));
  }

  void once_more(const std::string& label) {
    const auto kept = multigrid();
    add_checked(label, wall_time([] {}, [&] { x_ = solve(kept, system_.b); }));
  }

  void update(const std::string& label) {
    std::optional<la::Solver<double>> kept;
    const double first = wall_time(
        [&] {
          kept.reset();
          renew();
        },
        [&] { kept = multigrid(); });
    const double again = wall_time(
        [&] {
          x_ = solve(*kept, system_.b);
          a_ = 1.25 * a_;
        },
        [&] { kept->update(a_); });
    require_solved(a_, solve(*kept, system_.b), system_.b);
    report_.add(label, {{"lacuna", again}, {"first", first}});
  }

  void block(const std::string& label) {
    constexpr Index count = 8;
    const Index rows = a_.rows();
    const auto kept = multigrid();
    // Parts of one random vector, each from another start.
    const Vector numbers = random_vector<double>(rows + count);
    std::vector<Vector> sides;
    Matrix b(rows, count);
    for (Index j = 0; j < count; ++j) b.col(j) = sides.emplace_back(abs(numbers(la::range(j, j + rows))));
    Matrix x;
    const double together = wall_time([] {}, [&] { x = solve(kept, b); });
    for (Index j = 0; j < count; ++j) require_solved(a_, x.col(j), sides[j]);
    const double one_by_one = wall_time([] {},
                                        [&] {
                                          for (const Vector& side : sides) x_ = solve(kept, side);
                                        });
    report_.add(label, {{"lacuna", together}, {"one-by-one", one_by_one}});
  }

  void direct(const std::string& label) {
    add_checked(label, wall_time([&] { renew(); }, [&] { x_ = solve(solver(a_, factoring()), system_.b); }));
  }

  void direct_again(const std::string& label) {
    auto kept = solver(a_, factoring());
    add_checked(label, wall_time([&] { a_ = 1.25 * a_; },
                                 [&] {
                                   kept.update(a_);
                                   x_ = solve(kept, system_.b);
                                 }));
    std::cout << "  " << kept;
  }

  void product(const std::string& label) { optimized_case(report_, label, system_.matrix()); }

  void ordered_product(const std::string& label) {
    const la::Indices p = locality_order(a_);
    const double unordered = time_product(a_, system_.b);
    const Vector expected = x_(p);
    const double ordered = time_product(a_(p, p), system_.b(p));
    require_equal(label, x_, expected);
    report_.add(label, {{"lacuna", ordered}, {"unordered", unordered}});
  }

  void order(const std::string& label) {
    la::Indices p;
    const double time = wall_time([&] { renew(); }, [&] { p = locality_order(a_); });
    if (p.size() != a_.rows() || complement(p, a_.rows()).size() != 0)
      fail<la::Error>(label, ": it is no permutation");
    report_.add(label, {{"lacuna", time}, {"unordered", time_product(a_, system_.b)}});
  }

  void masked(const std::string& label) {
    double total = 0;
    const double time = wall_time([&] { renew(); }, [&] { total = sum(hadamard(a_, a_ * a_)); });
    const Sparse square = a_ * a_;
    const double expected = sum(hadamard(a_, square));
    require_close(label, std::abs(total - expected), std::abs(expected),
                  std::numeric_limits<double>::epsilon());
    report_.add(label, {{"lacuna", time}});
  }

 private:
  double time_product(const Sparse& matrix, const Vector& vector) {
    matrix.optimize();
    return time_repeated([&] { x_ = matrix * vector; });
  }

  /// The context would otherwise recognise the pattern, and skip a factorisation's analysis.
  void renew() {
    a_ = Sparse();  // Otherwise an equal pattern may stay, with its analysis.
    a_ = system_.matrix();
    la::detail::current_state().caches.drop_all();
  }
  la::Method factoring() const {
    return name_ == "stokes" || name_ == "helmholtz" ? la::ldlt() : la::cholesky();
  }
  la::Solver<double> multigrid() const {
    return solver(a_, name_ == "convection" ? la::bicgstab() : la::cg(), la::amg());
  }

  void add_checked(const std::string& label, double time) {
    require_solved(a_, x_, system_.b);
    report_.add(label, {{"lacuna", time}});
  }

  Report& report_;
  std::string name_;
  StoredSystem system_;
  Sparse a_;
  Vector x_;
};

}  // namespace

void system_cases(Report& report, const std::string& folder) {
  struct Family {
    std::string prefix;
    void (SystemCases::*run)(const std::string&);
    std::vector<std::string> systems;
  };
  const std::vector<std::string> iterated{"poisson2d",  "poisson3d",  "anisotropic", "jumps",     "triangles",
                                          "tetrahedra", "neighbours", "convection",  "elasticity"};
  const std::vector<std::string> factored{"stokes", "helmholtz", "tetrahedra", "triangles", "elasticity"};
  std::vector<std::string> all = iterated;
  all.insert(all.end(), {"stokes", "helmholtz"});
  const std::vector<std::string> shuffled{"triangles", "tetrahedra", "neighbours"};
  const std::vector<std::string> applications{
      "p2",      "p4",          "dg",    "layers",    "reservoir",  "rubber", "topology", "bracket", "markov",
      "maxwell", "taylor-hood", "darcy", "two-phase", "power-grid", "plate",  "kkt",      "oseen"};
  const std::array<Family, 12> families{{{"app/", &SystemCases::whole_job, applications},
                                         {"spmv-system/", &SystemCases::product, iterated},
                                         {"spmv-ordered/", &SystemCases::ordered_product, shuffled},
                                         {"order/", &SystemCases::order, shuffled},
                                         {"masked/", &SystemCases::masked, {"neighbours"}},
                                         {"system/", &SystemCases::whole_job, all},
                                         {"system-modes/", &SystemCases::with_modes, {"elasticity"}},
                                         {"system-solve/", &SystemCases::once_more, iterated},
                                         {"system-update/", &SystemCases::update, iterated},
                                         {"system-block/", &SystemCases::block, iterated},
                                         {"direct/", &SystemCases::direct, factored},
                                         {"direct-again/", &SystemCases::direct_again, factored}}};
  all.insert(all.end(), applications.begin(), applications.end());
  for (const std::string& name : all) {
    std::optional<SystemCases> cases;
    for (const auto& [family, run, systems] : families) {
      if (!report.wants(family + name) || std::ranges::count(systems, name) == 0) continue;
      if (!cases) cases.emplace(report, name, folder);
      ((*cases).*run)(family + name);
    }
  }
}

}  // namespace bench

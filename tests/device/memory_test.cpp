#include <malloc.h>

#include <sstream>

#include "storage/symbolic.hpp"
#include "support/systems.hpp"

BOOST_FIXTURE_TEST_SUITE(memory, OwnKernels)

namespace {

using Sparse = la::SparseMatrix<double>;

/// Operands and destinations for one statement of each kind.
struct World {
  static const Reference& given(int number) {
    static const std::array references{dominant<double>(24, true), Of<double>::random(24, 24, 0.5),
                                       Of<double>::random(24, 24), Of<double>::random(24)};
    return references.at(number);
  }

  std::vector<Reference> contents() const {
    return {host(a), host(b), host(d), host(x), host(blockdiag(ls))};
  }

  Sparse a = Of<double>::sparse(given(0));
  Sparse b = Of<double>::sparse(given(1));
  la::Matrix<double> d = Of<double>::matrix(given(2));
  la::Vector<double> x = Of<double>::vector(given(3));
  la::Blocks<double> ls = diagonal_blocks(a, 5);
  la::Indices list{7, 2, 7, 20};
};

const std::vector<std::function<void(World&)>> statements{
    [](World& w) { w.x = w.a * (w.x / norm(w.x)) - w.x; },
    [](World& w) { w.x = tanh(transpose(w.b) * w.a * w.x) + w.d * w.x / 99; },
    [](World& w) { w.d = tanh(w.b * w.d - transpose(w.d * w.d)); },
    [](World& w) { w.d = 0.5 * w.d + w.a + transpose(w.b) * w.a; },
    [](World& w) { w.b = tanh(w.a * w.b + 0.5 * w.b); },
    [](World& w) { w.b = w.a - transpose(w.b); },
    [](World& w) { w.b = hadamard(w.a, w.d * transpose(w.d)); },
    [](World& w) { w.b = kron(w.a(w.list, w.list), tril(w.a)(la::range(0, 6), la::range(0, 6))); },
    [](World& w) {
      w.b = concat(prune(w.d, 0.5)(la::range(0, 20), la::all), (diagonal_matrix(w.x) * w.a)(w.list, la::all));
    },
    [](World& w) {
      w.b = la::Assembler<double>(24, 24, {1, 0, 1}, {2, 2, 2})({1, 2, 3});
    },
    [](World& w) {
      w.b = la::read_sparse<double>(
          std::istringstream("%%MatrixMarket matrix coordinate real general\n24 24 1\n1 1 1"));
    },
    [](World& w) { w.x(w.list) += w.a(w.list, find(w.x == w.x)) * w.x / 99; },
    [](World& w) { w.ls = diagonal_blocks(w.a, 8); },
    [](World& w) { w.x = solve(blockdiag(w.ls), w.x + 1); },
    [](World& w) { w.x = solve(tril(w.a), w.x + 1); },
    [](World& w) { w.x = (w.a.set_format(la::Format::sliced), w.x) / 2; },
    // The solvers come last.
    [](World& w) { w.x = solve(w.a, w.x); },
    [](World& w) { w.x = solve(solver(w.a, la::gmres({.rtol = 1e-13}), la::ilu0()), w.x); },
    [](World& w) { solver(w.a, la::cg({.rtol = 1e-13}), la::block_jacobi(4)).improve(w.x, 2 * w.x); },
};
constexpr std::size_t solver_count = 3;

/// Bytes that only a context's end gives back: scratch, and patterns that depend on no matrix.
la::Index bytes_after(const std::function<void(World&)>& statement, std::vector<Reference>& result) {
  {
    World world;
    statement(world);
    result = world.contents();
  }
  la::detail::forget_symbolic(device());
  return device().counters.live_bytes;
}

}  // namespace

BOOST_AUTO_TEST_CASE(each_allocation_can_fail) {
  for (std::size_t k = 0; k < statements.size(); ++k) {
    std::vector<Reference> expected;
    const la::Index baseline = bytes_after(statements[k], expected);
    int failures = 0;
    for (bool was_refused = true; was_refused; ++failures) {
      BOOST_TEST_CONTEXT("statement " << k << ", allocation " << failures) {
        std::vector<Reference> result;
        bool threw = false;
        const auto failing = [&](World& world) {
          device().hooks.allocations_left = failures;
          try {
            statements[k](world);
          } catch (const la::OutOfMemory&) {
            threw = true;
          }
          was_refused = std::exchange(device().hooks.allocations_left, la::detail::TestHooks::unlimited) < 0;
        };
        BOOST_TEST_REQUIRE(bytes_after(failing, result) == baseline);
        // A cache that finds no room is done without.
        const std::vector<Reference> wanted = threw ? World().contents() : expected;
        for (std::size_t part = 0; part < wanted.size(); ++part)
          BOOST_TEST_REQUIRE(close(result[part], wanted[part], threw ? 0 : 1e-10));
      }
    }
    BOOST_TEST(failures > 1, "statement " << k << " allocates");
  }
}

BOOST_AUTO_TEST_CASE(running_out_of_memory_changes_nothing) {
  const Reference ra = Of<double>::random(60, 60, 0.2);
  const Reference rd = Of<double>::random(60, 60);
  const auto a = Of<double>::sparse(ra);
  auto s = Of<double>::sparse(ra);
  auto d = Of<double>::matrix(rd);
  const auto e = Of<double>::matrix(rd);
  const auto refusals_until_it_fits = [](const auto& destination, const Reference& before,
                                         const std::function<void()>& statement) {
    const la::Index live = device().counters.live_bytes;
    int refusals = 0;
    for (la::Index room = 0;; room = room * 5 / 4 + 64, ++refusals) {
      device().hooks.memory_limit = live + room;
      const bool refused = throws<la::OutOfMemory>(statement, "");
      device().hooks.memory_limit = std::numeric_limits<la::Index>::max();
      if (!refused) return refusals;
      BOOST_TEST(matches(destination, before));
    }
  };
  BOOST_TEST(refusals_until_it_fits(d, rd, [&] { d = 2 * d + a * e + transpose(a) * e; }) > 0);
  BOOST_TEST(matches(d, Reference(2.0 * rd + (ra + ra.transpose()) * rd)));
  BOOST_TEST(refusals_until_it_fits(s, ra, [&] { s = s * a + s; }) > 0);
  BOOST_TEST(matches(s, Reference(ra * ra + ra)));
}

BOOST_AUTO_TEST_CASE(many_statements_do_not_grow_memory) {
  World world;
  const auto run = [&](std::size_t count) {
    const std::size_t usual = statements.size() - solver_count;
    for (std::size_t k = 0; k < count; ++k)
      statements[k % 1000 < solver_count ? usual + k % 1000 : k % usual](world);
    la::synchronize();
    return std::array{device().counters.live_bytes.load(), device().reserved_bytes(),
                      static_cast<la::Index>(mallinfo2().uordblks)};
  };
  const auto before = run(4000);
  const auto after = run(100'000);
  BOOST_TEST(after[0] <= before[0]);
  BOOST_TEST(after[1] <= before[1]);
  BOOST_TEST(after[2] <= before[2] + 200'000);  // A leak of 8 bytes in every fourth statement would show.
}

BOOST_AUTO_TEST_SUITE_END()

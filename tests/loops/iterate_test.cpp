// iterate() leaves what the plain loop would, without waiting for each iteration.
#include "support/loops.hpp"

BOOST_FIXTURE_TEST_SUITE(loops, OwnKernels)

namespace {

template <class T>
struct OwnCg {
  OwnCg(const la::SparseMatrix<T>& matrix, const la::Vector<T>& b)
      : a(matrix), x(b.size()), r(b), p(b), rho(real(dot(b, b))) {}

  la::Condition operator()() {
    q = a * p;
    const la::Scalar<la::Real<T>> alpha = rho / real(dot(p, q));
    x += alpha * p;
    r -= alpha * q;
    const la::Scalar<la::Real<T>> before = std::exchange(rho, real(dot(r, r)));
    p = r + rho / before * p;
    return rho < 1e-5;
  }

  const la::SparseMatrix<T>& a;
  la::Vector<T> x, r, p, q;
  la::Scalar<la::Real<T>> rho;
};

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(cg_stops_where_the_plain_loop_does, T, Types) {
  // The last size is beyond one kernel.
  for (const la::Index n : {1, 300, 9000, device().is_cuda() ? 700'000 : 2}) {
    for (const la::Context& context : contexts_for_loops()) {
      const la::ContextScope inside(context);
      const auto a = shifted_chain<T>(n, 0.5);
      const Reference solution = Of<T>::random(n);
      const la::Vector<T> b = a * Of<T>::vector(solution);
      OwnCg<T> plain(a, b), looped(a, b);
      la::Index count = 1;
      while (!plain()) ++count;
      const la::Loop done = la::iterate({.max_iterations = 500}, looped);
      BOOST_TEST(done.converged());
      BOOST_TEST(done.iterations() == count);
      BOOST_TEST(close(host(looped.x), solution, 1e-2));
      BOOST_TEST(close(host(looped.x), host(plain.x), 100 * epsilon<T>));
      if (n > 2) BOOST_TEST(close(host(looped.q), host(plain.q), 1e4 * epsilon<T>));
    }
  }
}

BOOST_AUTO_TEST_CASE(the_host_doesnt_wait_and_a_small_loop_is_one_kernel) {
  const la::ContextScope inside(contexts_for_loops().back());
  const auto a = shifted_chain<double>(5000, 1e-4);
  const la::Vector<double> b(5000, 1);
  const auto cost_of_loop = [&](la::Index count) {
    OwnCg<double> cg(a, b);
    return cost_of([&] { la::iterate({count}, cg); });
  };
  cost_of_loop(100);
  const Cost few = cost_of_loop(40), many = cost_of_loop(200);
  BOOST_TEST(many.waits == 0);
  BOOST_TEST(many.launches == few.launches);
}

BOOST_AUTO_TEST_CASE(every_count_of_iterations_is_exact) {
  for (const la::Index n : {50, device().is_cuda() ? 4'000'000 : 1}) {
    for (const la::Context& context : contexts_for_loops()) {
      const la::ContextScope inside(context);
      la::Vector<double> x(n);
      for (la::Index count = 0; count < 20; ++count) {
        x.fill(0);
        const la::Loop limited = la::iterate({count}, [&](const la::Scalar<double>& k) { x += k; });
        BOOST_TEST(limited.iterations() == count);
        BOOST_TEST(!limited.converged());
        BOOST_TEST(x(n - 1) == static_cast<double>(count * (count - 1)) / 2);
        x.fill(0);
        const la::Loop ended = la::iterate({19}, [&] {
          const la::Condition is_last = max(x) >= count;
          x += 1;
          return is_last;
        });
        BOOST_TEST(ended.iterations() == std::min<la::Index>(count + 1, 19));
        BOOST_TEST(ended.converged() == (count < 19));
        BOOST_TEST(x(0) == ended.iterations());
      }
    }
  }
  BOOST_TEST(throws<la::Error>([] { la::iterate({-1}, [] {}); }, "max_iterations is -1"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(conditions_choose_on_the_device, T, Types) {
  const la::Scalar<la::Real<T>> half(0.5), one(1);
  const la::Vector<T> x(3, 2), y(3, 5);
  la::Vector<T> chosen;
  la::Condition flag;
  BOOST_TEST(cost_of([&] {
               flag = half < one && !(one == 2) && (0.5 >= half || half != half);
               chosen = where(flag, x, y) + where(!flag, 100, y);
             }).waits == 0);
  BOOST_TEST(matches(chosen, column({7, 7, 7})));
  BOOST_TEST(where(flag, 0.1, 0.2).value() == 0.1);
  BOOST_TEST(where(half > 1, half, one).value() == 1);
  const bool converted = half <= 0.25;
  BOOST_TEST(!converted);
  // As on the host, a number isn't rounded to the Scalar's precision.
  BOOST_TEST((la::Scalar<float>(0.1F) > 0.1).value());
  BOOST_TEST((la::Scalar<T>(number<T>(1, 2)) == number<T>(1, 2)).value());
  BOOST_TEST(!(la::Scalar<double>(test::nan) < 1 || la::Scalar<double>(test::nan) >= 1).value());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(random_bodies_leave_what_the_plain_loop_does, T, Types) {
  for (int trial = 0; trial < 24; ++trial) {
    const la::ContextScope inside(trial % 3 == 0 ? contexts_for_loops().front()
                                                 : contexts_for_loops().back());
    const la::Index n =
        trial == 0 && device().is_cuda() ? 900'000 : 1 + random_below(trial % 2 == 0 ? 60 : 3000);
    const la::SparseMatrix<T> a = trial % 4 == 1 ? Of<T>::sparse(Of<T>::random(60, 60, 0.5) / 32)(
                                                       la::range(0, std::min<la::Index>(n, 60)),
                                                       la::range(0, std::min<la::Index>(n, 60)))
                                                 : la::SparseMatrix<T>(shifted_chain<T>(n, 0) / 4);
    const la::SparseMatrix<T> d = diagonal_matrix(la::Vector<T>(a.rows(), number<T>(0.5, 0.25)));
    struct State {
      std::array<la::Vector<T>, 3> v;
      std::array<la::Scalar<T>, 2> s{0.5, -0.25};
    } plain;
    for (la::Vector<T>& v : plain.v) v = Of<T>::vector(Of<T>::random(a.rows()));
    State looped = plain;
    std::vector<std::array<la::Index, 5>> steps(1 + random_below(trial < 20 ? 8 : 40));
    for (auto& step : steps)
      step = {random_below(13), random_below(3), random_below(3), random_below(2), random_below(2)};
    const auto body = [&](State& state, const la::Scalar<double>& k) {
      for (const auto& [kind, to, from, first, second] : steps) {
        la::Vector<T>&y = state.v.at(to), &x = state.v.at(from);
        la::Scalar<T>&s = state.s.at(first), &t = state.s.at(second);
        if (kind == 0) y = 0.5 * y - s * x;
        if (kind == 1) y = a * x;
        if (kind == 2) y = tanh(real(y - adjoint(a) * x)) + 0.5 * conj(y);
        if (kind == 3) s = dot(x, y) / (1 + norm(x) * norm(y));
        if (kind == 4) s = s * t + la::cast<la::Real<T>>(1 / (k + 4));
        if (kind == 5) y = x / (1 + max(abs(x)));
        if (kind == 6) swap(x, y);
        if (kind == 7) y = where(real(s) > 0, x, -y);
        if (kind == 8) y = s * (x - 0.5 * (d * y)) + 0.125;
        if (kind == 9) y = eval(sin(real(x)) + eval(a * y)) / 2;
        if (kind == 10) s = std::exchange(t, sum(x) / (1 + norm(x, la::Norm::one)));
        if (kind == 11) y(la::range(0, y.size() - 1)) = 0.5 * x(la::range(1, y.size()));
        if (kind == 12) la::iterate({2}, [&] { y = (y + a * x) / 2; });
      }
    };
    for (int k = 0; k < 5; ++k) body(plain, k);
    la::iterate({5}, [&](const la::Scalar<double>& k) { body(looped, k); });
    for (int k = 0; k < 3; ++k)
      BOOST_TEST(
          close(host(looped.v.at(k)).array() + 2.0, host(plain.v.at(k)).array() + 2.0, 1000 * epsilon<T>),
          "trial " << trial);
    for (int k = 0; k < 2; ++k)
      BOOST_TEST(
          close(host(looped.s.at(k)).array() + 2.0, host(plain.s.at(k)).array() + 2.0, 1000 * epsilon<T>),
          "trial " << trial);
  }
}

BOOST_AUTO_TEST_CASE(loops_nest_in_loops_and_in_graphs) {
  for (const la::Index n : {10, device().is_cuda() ? 4'000'000 : 1}) {
    for (const la::Context& context : contexts_for_loops()) {
      const la::ContextScope inside(context);
      la::Vector<double> x(n);
      la::Scalar<double> turns;
      const auto triangle = [&] {
        la::iterate({6}, [&](const la::Scalar<double>& row) {
          la::iterate({100}, [&](const la::Scalar<double>& col) {
            x += 1;
            turns += 1;
            return col >= row;
          });
          x += 100;
        });
      };
      triangle();
      const la::Graph graph = la::capture(triangle);
      graph.replay();
      graph.replay();
      BOOST_TEST(turns.value() == 3 * 21);
      BOOST_TEST(x(n - 1) == 3 * 621);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_vendors_routines_run_in_every_iteration) {
  const la::Context vendor = device().is_cuda() ? la::Context::cuda(0, nullptr, {la::Kernels::vendor})
                                                : planned_as_h100(la::Kernels::vendor);
  for (const la::Context& context : {vendor, contexts_for_loops().back()}) {
    const la::ContextScope inside(context);
    for (const la::Index n : {6, 300}) {
      const auto a = shifted_chain<double>(n, 2);
      const Reference entries = host(a);
      const la::Matrix<double> dense = a;
      const la::Blocks<double> blocks = diagonal_blocks(a, n);
      const Reference start = Of<double>::random(n);
      la::Vector<double> x = Of<double>::vector(start);
      la::Matrix<double> power = dense;
      la::BlockStatus status;
      la::iterate({7}, [&] {
        x = a * x;
        x = dense * x / 4;
        x = solve(blockdiag(blocks), x, status);
        power = dense * power / 4;
      });
      Reference expected = start;
      for (int k = 0; k < 7; ++k) expected = entries * expected / 4;
      BOOST_TEST(close(host(x), expected, 1e-11));
      BOOST_TEST(close(host(power) * start, entries * expected, 1e-11));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_loop_holds_no_matrix_after_its_end) {
  const la::ContextScope inside(contexts_for_loops().back());
  la::Vector<double> x(20'000, 1), y(20'000);
  norm(x).value();  // The context keeps a reduction's workspace.
  const la::Index bytes_before = device().counters.live_bytes;
  {
    const auto a = shifted_chain<double>(20'000, 1);
    la::iterate({5}, [&] { y = a * x; });
  }
  BOOST_TEST(device().counters.live_bytes - bytes_before < 10'000);
}

BOOST_AUTO_TEST_CASE(a_matrix_that_the_body_changes_is_read_anew) {
  for (const la::Format format : {la::Format::automatic, la::Format::sliced}) {
    for (const la::Context& context : contexts_for_loops()) {
      const la::ContextScope inside(context);
      la::SparseMatrix<double> a = la::SparseMatrix<double>::identity(64) + 0 * shifted_chain<double>(64, 0);
      a.set_format(format);
      la::Vector<double> x(64, 1);
      la::iterate({6}, [&] {
        x = transpose(a) * (a * x);
        a = 2 * a;
      });
      BOOST_TEST(x(7) == 0x1p30);
      BOOST_TEST(eval(a * x)(7) == 0x1p36);
      const la::Vector<double> ones(64, 1);
      la::iterate({10}, [&] {
        a *= 0.5;
        la::iterate({3}, [&] { x = transpose(a) * (a * ones); });
      });
      BOOST_TEST(x(7) == 0x1p-8);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_body_that_needs_the_host_runs_as_the_plain_loop) {
  const auto a = shifted_chain<double>(30, 1);
  const auto factors = solver(a, la::lu());
  const auto twice =
      la::linear_operator<double>(30, [](const auto& v) { return norm(v).value() > 0 ? 2 * v : 0 * v; });
  la::Vector<double> x(30, 1), grown(1, 1);
  const la::Loop done = la::iterate({50}, [&] {
    x = twice * solve(factors, a * x);
    return max(x) > 1000;
  });
  BOOST_TEST(done.iterations() == 10);
  BOOST_TEST(matches(x, Reference::Constant(30, 1, 1024)));
  la::iterate({5}, [&] { grown = concat(grown, grown); });
  BOOST_TEST(grown.size() == 32);
}

BOOST_AUTO_TEST_CASE(the_users_own_code_on_the_cpu_runs_in_every_iteration) {
  const la::ContextScope inside(la::Context::cpu());
  la::Vector<double> x(2, 1);
  double* early = x.data();
  la::iterate({10}, [&] {
    x += 1;
    early[0] *= 2;
  });
  BOOST_TEST(matches(x, column({3070, 11})));
}

BOOST_AUTO_TEST_CASE(a_swap_that_copies_couldnt_imitate_runs_as_the_plain_loop) {
  la::Vector<double> u(2, 1), v(2, 2), total(2);
  const auto first = u(la::range(0, 2));
  la::iterate({9}, [&] {
    total += first;
    swap(u, v);
  });
  BOOST_TEST(total(0) == 9);

  auto a = shifted_chain<double>(2, 0), b = shifted_chain<double>(2, 1);
  la::iterate({9}, [&] {
    total += diagonal(a);
    swap(a, b);
  });
  BOOST_TEST(total(0) == 9 + 5 * 2 + 4 * 3);
  la::iterate({9}, [&] {
    total -= diagonal(b);
    std::swap(a, b);
  });
  BOOST_TEST(total(0) == 9);
}

BOOST_AUTO_TEST_CASE(a_functor_on_the_cpu_may_refer_to_what_changes) {
  const la::ContextScope inside(la::Context::cpu());
  la::Vector<double> x(2);
  double step = 0;
  la::iterate({10}, [&] {
    ++step;
    x = elementwise([&](double value) { return value + step; }, x);
  });
  BOOST_TEST(x(0) == 55);
}

BOOST_AUTO_TEST_CASE(a_refusal_that_the_body_catches_still_ends_the_loop) {
  la::Vector<double> x(2, 1);
  const auto body = [&] { BOOST_TEST(throws<la::DeviceError>([&] { norm(x).value(); }, "reads a Scalar")); };
  BOOST_TEST(throws<la::DeviceError>([&] { la::iterate({10}, body); }, "reads a Scalar"));
}

BOOST_AUTO_TEST_CASE(what_a_recording_would_freeze_is_refused_with_its_line) {
  la::Vector<double> x(4, 1);
  la::Matrix<double> table(4, 9);
  std::vector<la::Vector<double>> kept;
  kept.reserve(9);
  double step = 1;
  int column_number = 0;
  const auto refuses = [&](const std::function<void()>& body, const std::string& words, int line) {
    return throws<la::Error>([&] { la::iterate({9}, body); }, words + place(line, __FILE__));
  };
  // clang-format off
  BOOST_TEST(refuses([&] { x += (step /= 2) * x; }, "a plain number changes in the statement at ", __LINE__));
  BOOST_TEST(refuses([&] { table.col(column_number++) = x; }, "a position changes in the statement at ", __LINE__));
  BOOST_TEST(refuses([&] { kept.emplace_back(); kept.back() = 2 * x; }, "a container changes in the statement at ", __LINE__));
  BOOST_TEST(refuses([&] { x /= norm(x).value(); }, "the statement at ", __LINE__));
  BOOST_TEST(refuses([&] { if (norm(x) > 1) x /= 2; }, "the statement after ", __LINE__));
  // clang-format on
  // Only the first loop's first iteration has changed x.
  BOOST_TEST(matches(x, column({1.5, 1.5, 1.5, 1.5})));
}

BOOST_AUTO_TEST_SUITE_END()

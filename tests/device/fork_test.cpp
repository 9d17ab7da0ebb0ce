#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(forks)

namespace {

bool holds_in_a_child(const std::function<bool()>& test) {
  const pid_t child = fork();
  if (child == 0) {
    // A child that hangs is ended, and doesn't go on to the other tests.
    static_cast<void>(std::signal(SIGALRM, SIG_DFL));
    alarm(120);
    try {
      _exit(test() ? 0 : 1);
    } catch (const std::exception&) {
      _exit(1);
    }
  }
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_child_works_on_the_cpu) {
  const la::ContextScope scope(la::Context::cpu());
  constexpr la::Index n = 400'000;  // Enough for threads.
  const auto a = la::SparseMatrix<double>::identity(n);
  const auto works = [&] { return sum(a * la::Vector<double>(n, 2)).value() == 2 * n; };
  BOOST_TEST(works());
  BOOST_TEST(holds_in_a_child([&] { return works() && holds_in_a_child(works); }));
  BOOST_TEST(works());
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(gpu_forks, *boost::unit_test::precondition(has_gpu))

BOOST_AUTO_TEST_CASE(a_child_is_told_that_it_has_no_gpu) {
  la::Vector<double> x{1, 2};
  BOOST_TEST(forks::holds_in_a_child([&] {
    const bool is_refused = throws<la::DeviceError>([&] { x *= 2; }, "forked") &&
                            throws<la::DeviceError>([] { la::Context::cuda(); }, "forked");
    const la::ContextScope scope(la::Context::cpu());
    return is_refused && sum(la::Vector<double>{1, 2}).value() == 3;
  }));
  BOOST_TEST(matches(x, column({1, 2})));
}

BOOST_AUTO_TEST_SUITE_END()

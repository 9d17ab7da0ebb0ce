// Where cuDSS is looked for.
#include <unistd.h>

#include <cstdlib>
#include <optional>

#include "backend/toolkit.hpp"
#include "solve/direct/cudss/library.hpp"
#include "support/support.hpp"

namespace {

namespace fs = std::filesystem;

// NOLINTBEGIN(concurrency-mt-unsafe): these tests have one thread.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) before_ = old;
    setenv(name, value.c_str(), 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};
// NOLINTEND(concurrency-mt-unsafe)

bool is_tried(const fs::path& file) {
  return std::ranges::count(la::detail::cudss::candidate_files(), file) == 1;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(cudss_search)

BOOST_AUTO_TEST_CASE(wheels_conda_and_the_system_are_searched) {
  const std::string cuda = std::to_string(la::detail::toolkit_major_version());
  const fs::path prefix = fs::temp_directory_path() / ("lacuna [env] " + std::to_string(getpid()));
  fs::create_directories(prefix / "lib/python3.12");
  {
    const Variable unnamed("LACUNA_CUDSS", "");
    const Variable environment("VIRTUAL_ENV", prefix);
    const Variable conda("CONDA_PREFIX", "/opt/conda");
    BOOST_TEST(is_tried("libcudss.so.1"));
    BOOST_TEST(is_tried(prefix / ("lib/python3.12/site-packages/nvidia/cu" + cuda + "/lib/libcudss.so.1")));
    BOOST_TEST(is_tried("/opt/conda/lib/libcudss.so.1"));
    BOOST_TEST(is_tried("/usr/lib/x86_64-linux-gnu/libcudss/" + cuda + "/libcudss.so.1"));
    const Variable named("LACUNA_CUDSS", prefix);
    BOOST_TEST(is_tried(prefix / ("nvidia/cu" + cuda + "/lib/libcudss.so.1")));
    BOOST_TEST(!is_tried("libcudss.so.1"));
    const Variable off("LACUNA_CUDSS", "none");
    BOOST_TEST(la::detail::cudss::candidate_files().empty());
  }
  fs::remove_all(prefix);
}

BOOST_AUTO_TEST_SUITE_END()

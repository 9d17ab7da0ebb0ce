#include "solve/direct/cudss/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "backend/toolkit.hpp"
#include "base/message.hpp"
#include "run/context_state.hpp"
#include "solve/direct/cudss/search.hpp"

namespace lacuna::detail::cudss {
namespace {

namespace fs = std::filesystem;

constexpr const char* file_name = "libcudss.so.1";
std::atomic<bool> is_exiting = false;

std::mutex folders_mutex;
std::vector<std::string> package_folders;

fs::path wheel_folder() { return text("nvidia/cu", toolkit_major_version(), "/lib"); }

fs::path from_environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Lacuna never changes it.
  return value != nullptr ? value : "";
}

void add_prefix(std::vector<fs::path>& files, const fs::path& prefix) {
  if (prefix.empty()) return;
  files.push_back(prefix / "lib" / file_name);
  std::error_code is_missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(prefix / "lib", is_missing)) {
    const fs::path& folder = entry.path();
    if (!folder.filename().string().starts_with("python3")) continue;
    for (const char* packages : {"site-packages", "dist-packages"})
      files.push_back(folder / packages / wheel_folder() / file_name);
  }
}

template <class... Arguments>
bool bind(void* file, Routine<Arguments...>& routine) {
  routine.unchecked = reinterpret_cast<Status (*)(Arguments...)>(dlsym(file, routine.name));
  return routine.unchecked != nullptr;
}

/// On failure it says why in `cause`. A library that has loaded stays loaded.
std::optional<Library> load(const fs::path& path, std::string& cause) {
  void* file = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (file == nullptr) {
    cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
    return std::nullopt;
  }
  cause = "it isn't cuDSS 1";
  Routine<int, int*> property{"cudssGetProperty"};
  if (!bind(file, property)) return std::nullopt;
  std::array<int, 2> version{};
  for (const int part : {0, 1}) property(part, &version.at(part));
  Library made;
  const auto bind_all = [&](auto&... routines) { return (bind(file, routines) && ...); };
  Dl_info found{};
  if (version[0] != 1 || dladdr(reinterpret_cast<void*>(property.unchecked), &found) == 0 ||
      !bind_all(made.create, made.destroy, made.set_stream, made.set_threading_layer, made.set_allocator,
                made.create_config, made.destroy_config, made.set_config, made.create_data, made.destroy_data,
                made.set_data, made.get_data, made.create_dense, made.create_csr, made.destroy_matrix,
                made.execute))
    return std::nullopt;
  made.version = text(version[0], ".", version[1]);
  made.threading_layer = fs::absolute(found.dli_fname).replace_filename("libcudss_mtlayer_gomp.so.1");
  if (!fs::exists(made.threading_layer)) made.threading_layer.clear();
  if (std::atexit([] { is_exiting = true; }) != 0) throw std::bad_alloc();
  return made;
}

const Search& first_search() {
  // It is never destroyed, since a user's global solver may outlive it.
  static const auto* const found = new Search(search());
  return *found;
}

}  // namespace

std::vector<fs::path> candidate_files() {
  if (const fs::path named = from_environment("LACUNA_CUDSS"); !named.empty()) {
    if (named == "none") return {};
    if (!fs::is_directory(named)) return {named};
    return {named / wheel_folder() / file_name, named / "lib" / file_name, named / file_name};
  }
  std::vector<fs::path> files{file_name};
  {
    const std::scoped_lock lock(folders_mutex);
    for (const fs::path folder : package_folders) {
      // A relative one, such as the "" of an interactive Python, would load code from wherever we happen to
      // be.
      if (folder.is_absolute()) files.push_back(folder / wheel_folder() / file_name);
    }
  }
  const fs::path home = from_environment("HOME");
  for (const fs::path& prefix :
       {from_environment("VIRTUAL_ENV"), from_environment("CONDA_PREFIX"),
        home.empty() ? home : home / ".local", fs::path("/usr/local"), fs::path("/usr")})
    add_prefix(files, prefix);
  for (const fs::path system : {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64"})
    files.push_back(system / text("libcudss/", toolkit_major_version()) / file_name);
  return files;
}

Search search() {
  const std::vector<fs::path> files = candidate_files();
  // cuDSS needs NVRTC, which may be only on Lacuna's search path, so that is loaded first.
  if (!files.empty()) dlopen(text("libnvrtc.so.", toolkit_major_version()).c_str(), RTLD_LAZY | RTLD_LOCAL);
  std::string cause;
  std::string failure;
  for (const fs::path& path : files) {
    if (auto loaded = load(path, cause)) return {std::move(loaded), {}};
    // For a name without a folder, only the loader's message says whether it found a file.
    std::error_code is_unreadable;
    const bool is_missing =
        path.has_parent_path() ? !fs::exists(path, is_unreadable) : cause.starts_with(path.string() + ": ");
    if (!is_missing && failure.empty()) failure = text(path.string(), " can't be used: ", cause);
  }
  if (const fs::path named = from_environment("LACUNA_CUDSS"); !named.empty() && named != "none")
    fail<Error>("LACUNA_CUDSS should name ", file_name,
                " or its folder, or be `none`: ", failure.empty() ? cause : failure);
  return {std::nullopt, failure};
}

const Library* library() {
  const std::optional<Library>& found = first_search().library;
  return found ? &*found : nullptr;
}

bool is_shut_down() { return is_exiting; }

void check_status(Status status, const char* routine) {
  constexpr std::array causes{"",
                              "it isn't initialised",
                              "",
                              "a value is invalid",
                              "it isn't supported",
                              "a kernel failed",
                              "an internal error"};
  if (status == 0) return;
  if (status == 2) fail<OutOfMemory>(routine, " has no room for the factors");
  fail<DeviceError>(routine, " failed with status ", status, ": ",
                    status > 0 && status < std::ssize(causes) ? causes.at(status) : "an unknown one");
}

std::string how_to_install() {
  if (current_device().is_cuda() && !first_search().failure.empty())
    return text("NVIDIA's cuDSS would factor on the GPU, but ", first_search().failure);
  return text("NVIDIA's cuDSS factors on the GPU: install it with `pip install nvidia-cudss-cu",
              toolkit_major_version(), "`, or set LACUNA_CUDSS to its libcudss.so.1");
}

}  // namespace lacuna::detail::cudss

void lacuna::detail::add_cudss_search_folders(std::vector<std::string> folders) {
  const std::scoped_lock lock(cudss::folders_mutex);
  std::ranges::move(folders, std::back_inserter(cudss::package_folders));
}

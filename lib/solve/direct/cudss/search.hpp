#pragma once

#include <string>
#include <vector>

namespace lacuna::detail {

/// Also looks for cuDSS's wheel in these folders of packages, such as those of Python's sys.path. It has an
/// effect only before the first factorisation on a GPU, which loads the library.
void add_cudss_search_folders(std::vector<std::string> folders);

}  // namespace lacuna::detail

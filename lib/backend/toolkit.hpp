#pragma once

namespace lacuna::detail {

/// Of the CUDA toolkit that the library was built with, or of the newest that it knows if there was none.
int toolkit_major_version();

}  // namespace lacuna::detail

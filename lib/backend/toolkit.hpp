#pragma once

namespace lacuna::detail {

/// That of the CUDA toolkit that the library was built with. Without one, it is the newest supported version.
int toolkit_major_version();

}  // namespace lacuna::detail

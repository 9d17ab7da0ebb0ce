#pragma once

#include "io/streams/byte_input.hpp"

namespace lacuna::detail {

/// The input without its gzip compression, if it has any. zlib does this, because it checks every member's
/// checksum and length, and libarchive checks neither. The result reads from `input`.
ByteInput gunzipped(ByteInput& input);

}  // namespace lacuna::detail

#pragma once

#include <string>
#include <string_view>

namespace fusor {

inline constexpr size_t kDigestLength = 64;

// SHA-256, in lower-case hexadecimal.
std::string Digest(std::string_view bytes);

// The linker's digest of this build of Fusor; empty if it made none.
const std::string& BuildId();

}  // namespace fusor

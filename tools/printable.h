#pragma once

#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "llvm/Support/JSON.h"

namespace fusor {

// Names come from the module, and may hold anything. This is UTF-8 with no control characters.
inline std::string Printable(std::string_view name) {
  return llvm::json::isUTF8(name) ? absl::Utf8SafeCHexEscape(name) : absl::CHexEscape(name);
}

}  // namespace fusor

#pragma once

#include <string>
#include <string_view>

#include "ir/module.h"

namespace fusor {

// Reads HLO text or a serialized HloModuleProto, whichever the bytes are, and verifies it.
absl::StatusOr<Module> ParseModule(std::string_view bytes);

// The same for a file, whatever its extension. Errors start with the path.
absl::StatusOr<Module> LoadModule(const std::string& path);

}  // namespace fusor

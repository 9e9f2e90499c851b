// Modules as XLA writes them.
#pragma once

#include <optional>

#include "ir/module.h"

namespace fusor {

struct ModuleFile {
  Module module;
  // What an HloSnapshot recorded, with tuples flattened.
  std::optional<std::vector<Literal>> arguments;
};

// Reads HLO text, or an HloModuleProto, HloProto or HloSnapshot in binary or in protobuf's text
// format, whichever the bytes are. The module has been verified.
absl::StatusOr<ModuleFile> ParseModuleFile(std::string_view bytes);
absl::StatusOr<Module> ParseModule(std::string_view bytes);

}  // namespace fusor

// Modules as XLA writes them.
#pragma once

#include <functional>
#include <optional>

#include "ir/module.h"
#include "ir/text/parser.h"

namespace fusor {

struct ModuleFile {
  Module module;
  // What an HloSnapshot recorded, with tuples flattened.
  std::optional<std::vector<Literal>> arguments;
};

// Turns StableHLO, as text or bytecode, into a serialized HloModuleProto. One serves the whole
// process.
using StableHloConverter = std::function<absl::StatusOr<std::string>(std::string_view)>;
void SetStableHloConverter(StableHloConverter converter);

// Reads HLO text, or an HloModuleProto, HloProto or HloSnapshot in binary or in protobuf's text
// format, or with a converter StableHLO, whichever the bytes are. The module has been verified.
absl::StatusOr<ModuleFile> ParseModuleFile(std::string_view bytes,
                                           ElidedConstants elided = ElidedConstants::kRefuse);
absl::StatusOr<Module> ParseModule(std::string_view bytes);

}  // namespace fusor

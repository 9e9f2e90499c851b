#pragma once

#include <vector>

#include "ir/module_file.h"
#include "tools/commands.h"

namespace fusor {

// What a module runs on: the arrays of --inputs, or else a snapshot's own, or else random ones.
absl::StatusOr<std::vector<Literal>> ReadArguments(const ModuleFile& file, const Flags& flags);

}  // namespace fusor

#pragma once

#include <vector>

#include "ir/serialization/module_file.h"
#include "tools/commands.h"

namespace fusor {

// What a module runs on: the arrays of --inputs, or else a snapshot's own, or else random ones. For
// --check, tame random ones follow, since a negative variance turns all that it reaches into NaN.
absl::StatusOr<std::vector<std::vector<Literal>>> ReadArgumentSets(const ModuleFile& file,
                                                                   const Flags& flags);

}  // namespace fusor

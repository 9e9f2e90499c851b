#pragma once

#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Afterwards each scheduled computation is in the order that it runs in, and all its arithmetic is
// in fusion instructions, each of which is one kernel. Needs DecomposeForFusion, and no dead code.
absl::StatusOr<bool> Fuse(Module& module, const CompileOptions& options);

}  // namespace fusor

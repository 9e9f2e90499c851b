#pragma once

#include "absl/status/statusor.h"
#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Replaces dots of float matrices by calls into cuBLASLt, unless they are too small to pay for one.
absl::StatusOr<bool> RewriteDotsForCublas(Module& module, const CompileOptions& options);

}  // namespace fusor

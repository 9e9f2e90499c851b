#pragma once

#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Gives attention and its gradient to cuDNN, which never stores the scores.
absl::StatusOr<bool> ClaimAttentions(Module& module, const CompileOptions& options);

}  // namespace fusor

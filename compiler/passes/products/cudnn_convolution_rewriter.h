#pragma once

#include "absl/status/statusor.h"
#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Replaces convolutions by calls into cuDNN, except those that it cannot take and, under
// DnnRoute::kAuto, tiny ones. HLO spells both gradients as convolutions too; they become cuDNN's
// own.
absl::StatusOr<bool> RewriteConvolutionsForCudnn(Module& module, const CompileOptions& options);

}  // namespace fusor

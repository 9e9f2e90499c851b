#pragma once

#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Runs every HLO pass. The result is a schedule of fusions and control flow. It needs no device.
absl::Status Optimize(Module& module, const CompileOptions& options);

}  // namespace fusor

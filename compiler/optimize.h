#pragma once

#include "compiler/fusion/epilogues.h"
#include "compiler/options.h"
#include "ir/module.h"

namespace fusor {

// Runs every HLO pass. The result is a schedule of fusions and library calls. Those get
// epilogues only if there is a timer.
absl::Status Optimize(Module& module, const CompileOptions& options,
                      const ProductTimer& time_product = nullptr);

}  // namespace fusor

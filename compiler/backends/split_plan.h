// Plans that run a fusion in two parts, with arrays stored between them.
#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// For a product that has been fused with other ops: plans that leave the product to a library, with
// kernels before and after it. They are what a fused plan has to beat.
std::vector<Candidate> OfferSplitPlans(const FusionView& view, const CompileOptions& options);

// For a kernel: the most promising way to run it as two, if there is any.
std::optional<Candidate> OfferTwoKernels(const FusionView& view, const CompileOptions& options);

}  // namespace fusor

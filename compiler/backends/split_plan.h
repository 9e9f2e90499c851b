#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// For a product that has been fused with later ops: plans that run the product alone and then a
// kernel for the rest. They are what a library's epilogue has to beat.
std::vector<Candidate> OfferSplitPlans(const FusionView& view, const CompileOptions& options);

}  // namespace fusor

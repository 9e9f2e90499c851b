#pragma once

#include "compiler/backends/backend.h"
#include "compiler/backends/generated/plan/kernel_plan.h"

namespace fusor {

// Fusor's own kernels. It offers for every fusion that a library does, too.
const Backend& GeneratedBackend();

Candidate OfferKernel(EstimatedPlan kernel);

}  // namespace fusor

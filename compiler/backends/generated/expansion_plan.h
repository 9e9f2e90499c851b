#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// For a fusion that was meant for a library: its body, compiled as a module of its own. The first
// plan uses no library. A convolution may have a second, in which it is a matrix product.
std::vector<Candidate> OfferExpansions(const FusionView& view, const DeviceDescription& device);

}  // namespace fusor

#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// For a fusion that was meant for a library: its body, compiled as a module of its own for a device
// with no libraries.
Candidate OfferExpansion(const FusionView& view, const DeviceDescription& device);

}  // namespace fusor

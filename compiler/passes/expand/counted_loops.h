// While loops that run a known number of times.

#pragma once

#include "absl/status/statusor.h"
#include "ir/builder.h"

namespace fusor {

// Gives a TripCount to each loop that counts from one constant up to another. The host can then
// enqueue all its trips without waiting to hear from the device.
absl::StatusOr<bool> FindTripCounts(Module& module);

// For a loop that counts up by 1 between constants.
std::optional<int64_t> CountTrips(const Instruction& loop);

}  // namespace fusor

// What one memory instruction of a warp costs the caches.
#pragma once

#include <cstdint>
#include <vector>

namespace fusor {

// For each thread.
struct Traffic {
  double l1_cycles = 0;
  double l2_bytes = 0;
};

// Sorts the values.
double CountDistinct(std::vector<int64_t>& values);

// Each thread moves `bytes` in its own one of `sectors`. Only a store gets L2 bytes, which are
// those beyond its own, since a load's depend on what L1 already has.
Traffic Coalesce(std::vector<int64_t> sectors, int bytes, bool is_store);

}  // namespace fusor

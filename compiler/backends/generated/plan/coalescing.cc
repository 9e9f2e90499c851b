#include "compiler/backends/generated/plan/coalescing.h"

#include <algorithm>

#include "compiler/backends/fitted.h"
#include "runtime/device_description.h"
#include "support/arithmetic.h"

namespace fusor {

double CountDistinct(std::vector<int64_t>& values) {
  std::ranges::sort(values);
  return static_cast<double>(std::ranges::unique(values).begin() - values.begin());
}

Traffic Coalesce(std::vector<int64_t> sectors, int bytes, bool is_store) {
  const auto threads = static_cast<double>(sectors.size());
  const double touched = CountDistinct(sectors) * kSectorBytes / threads;
  for (int64_t& sector : sectors) sector = FloorDiv(sector, kCacheLineBytes / kSectorBytes);
  const double cycles = std::max(CountDistinct(sectors), 1.0 * bytes * kWarpSize / kCacheLineBytes);
  return {cycles / threads,
          is_store ? fitted::kPartialSectorCost * std::max(touched - bytes, 0.0) : 0};
}

}  // namespace fusor

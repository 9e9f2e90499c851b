#pragma once

#include <ostream>

#include "runtime/libraries/library_kernel.h"

namespace fusor {

struct RaceWinner {
  size_t index = 0;
  double microseconds = 0;
};

// Times the kernels of a product on random data. One whose ReLU turns NaN into 0 does not count.
// `log`, if not null, gets a line for each.
absl::StatusOr<RaceWinner> RaceKernels(Device& device, const proto::Thunk& thunk,
                                       absl::Span<const LibraryKernel> kernels, std::ostream* log);

}  // namespace fusor

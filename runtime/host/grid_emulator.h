// Runs a GPU kernel's grid on the CPU.
//
// A kernel whose threads never wait for one another is called in a plain loop. Otherwise each
// thread is a fiber that yields at barriers and shuffles, and the blocks that must be resident
// together (one block, a cluster, or the whole grid) take turns on one core.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/executable.pb.h"

namespace fusor {

// The code of one thread.
using HostKernel = void (*)(void* const* arguments);

// Fails, where a GPU would hang, if threads wait for one another for ever.
absl::Status RunGrid(HostKernel kernel, const proto::LaunchShape& launch,
                     absl::Span<void* const> buffers);

// The device primitives that kernels call while they run, by symbol.
std::vector<std::pair<std::string_view, void*>> EmulatedPrimitives();

}  // namespace fusor

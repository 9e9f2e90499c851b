#pragma once

#include <map>
#include <ostream>

#include "runtime/thunk_sequence.h"

namespace fusor {

// An executable's own memory, which outlives its thunks.
struct FixedMemory {
  DeviceBuffer constants;
  DeviceBuffer barriers;
  // By stream.
  std::map<int, Workspace> workspaces;
};

// Loads the kernels, and the libraries that some thunk calls.
absl::StatusOr<ThunkSequence> LoadThunks(Device& device, const proto::Executable& program,
                                         FixedMemory& memory, std::ostream* log);

}  // namespace fusor

#pragma once

#include "runtime/libraries/libraries.h"
#include "runtime/thunks/thunk_sequence.h"

namespace fusor {

// Loads the kernels, and the libraries that some thunk calls.
absl::StatusOr<ThunkSequence> LoadThunks(Device& device, const proto::Executable& program,
                                         RunContext& context, Libraries& libraries);

}  // namespace fusor

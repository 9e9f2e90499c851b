#pragma once

#include <ostream>

#include "runtime/thunks/thunk_sequence.h"

namespace fusor {

// Loads the kernels, and the libraries that some thunk calls.
absl::StatusOr<ThunkSequence> LoadThunks(Device& device, const proto::Executable& program,
                                         RunContext& context, std::ostream* log);

}  // namespace fusor

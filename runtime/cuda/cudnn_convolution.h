#pragma once

#include <ostream>

#include "runtime/cuda/cudnn.h"
#include "runtime/thunk.h"

namespace fusor {

// `log`, if not null, gets a line for each engine that is timed.
absl::StatusOr<std::unique_ptr<Thunk>> MakeCudnnConvolutionThunk(
    Device& device, std::shared_ptr<Cudnn> cudnn, const proto::CudnnConvolutionThunk& config,
    Workspace& workspace, std::ostream* log);

}  // namespace fusor

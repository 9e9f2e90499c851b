#pragma once

#include "runtime/cuda/cudnn.h"
#include "runtime/thunk.h"

namespace fusor {

absl::StatusOr<std::unique_ptr<Thunk>> MakeCudnnConvolutionThunk(
    std::shared_ptr<Cudnn> cudnn, const proto::CudnnConvolutionThunk& config, Workspace& workspace);

}  // namespace fusor

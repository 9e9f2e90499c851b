#pragma once

#include <memory>

#include "runtime/libraries/cudnn/cudnn.h"
#include "runtime/thunks/thunk.h"

namespace fusor {

absl::StatusOr<std::unique_ptr<Thunk>> MakeCudnnBatchNormThunk(
    std::shared_ptr<Cudnn> cudnn, const proto::CudnnBatchNormThunk& config, Workspace& workspace);

}  // namespace fusor

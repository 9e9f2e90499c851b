// cuDNN's pooling and local response normalization.

#pragma once

#include "runtime/libraries/cudnn/cudnn.h"
#include "runtime/thunks/thunk.h"

namespace fusor {

absl::StatusOr<std::unique_ptr<Thunk>> MakeCudnnPoolThunk(std::shared_ptr<Cudnn> cudnn,
                                                          const proto::CudnnPoolThunk& config);
absl::StatusOr<std::unique_ptr<Thunk>> MakeCudnnLrnThunk(std::shared_ptr<Cudnn> cudnn,
                                                         const proto::CudnnLrnThunk& config);

}  // namespace fusor

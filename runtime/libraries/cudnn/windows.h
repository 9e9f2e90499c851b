// cuDNN's pooling and local response normalization.

#pragma once

#include "runtime/libraries/cudnn/config.pb.h"
#include "runtime/libraries/cudnn/cudnn.h"

namespace fusor {

absl::StatusOr<LibraryKernel> MakePoolKernel(const Cudnn& cudnn, const proto::CudnnPool& config);
absl::StatusOr<LibraryKernel> MakeLrnKernel(const Cudnn& cudnn, const proto::CudnnLrn& config);

}  // namespace fusor

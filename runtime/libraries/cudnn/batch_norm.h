#pragma once

#include "runtime/libraries/cudnn/config.pb.h"
#include "runtime/libraries/cudnn/cudnn.h"

namespace fusor {

absl::StatusOr<LibraryKernel> MakeBatchNormKernel(const Cudnn& cudnn,
                                                  const proto::CudnnBatchNorm& config);

}  // namespace fusor

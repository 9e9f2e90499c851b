#pragma once

#include "runtime/libraries/cudnn/config.pb.h"
#include "runtime/libraries/cudnn/cudnn.h"

namespace fusor {

// The first that cuDNN suggests and can compile.
absl::StatusOr<LibraryKernel> MakeAttentionKernel(const Cudnn& cudnn,
                                                  const proto::CudnnAttention& config);

}  // namespace fusor

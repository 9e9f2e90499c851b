#pragma once

#include "runtime/libraries/cudnn/config.pb.h"
#include "runtime/libraries/cudnn/cudnn.h"

namespace fusor {

absl::StatusOr<std::vector<LibraryKernel>> FindConvolutionKernels(
    const Cudnn& cudnn, const proto::CudnnConvolution& config, KernelSearch search);

}  // namespace fusor

#pragma once

#include "runtime/libraries/cudnn/cudnn.h"
#include "runtime/libraries/library_kernel.h"

namespace fusor {

absl::StatusOr<std::vector<LibraryKernel>> FindConvolutionKernels(
    std::shared_ptr<Cudnn> cudnn, const proto::CudnnConvolutionThunk& config, KernelSearch search);

}  // namespace fusor

#pragma once

#include "runtime/libraries/cublas/config.pb.h"
#include "runtime/libraries/cublas/cublas.h"

namespace fusor {

absl::StatusOr<std::vector<LibraryKernel>> FindMatmulKernels(const Cublas& cublas,
                                                             const proto::CublasMatmul& config,
                                                             KernelSearch search);

}  // namespace fusor

// cuBLASLt, loaded at run time.

#pragma once

#include <cublasLt.h>

#include "runtime/libraries/library_kernel.h"
#include "support/dynamic_library.h"

namespace fusor {

#define FUSOR_CUBLAS_FUNCTIONS(X)          \
  X(cublasLtCreate)                        \
  X(cublasLtDestroy)                       \
  X(cublasLtGetStatusString)               \
  X(cublasLtGetVersion)                    \
  X(cublasLtMatmul)                        \
  X(cublasLtMatmulAlgoConfigGetAttribute)  \
  X(cublasLtMatmulAlgoGetHeuristic)        \
  X(cublasLtMatmulDescInit_internal)       \
  X(cublasLtMatmulDescSetAttribute)        \
  X(cublasLtMatmulPreferenceInit_internal) \
  X(cublasLtMatmulPreferenceSetAttribute)  \
  X(cublasLtMatrixLayoutInit_internal)     \
  X(cublasLtMatrixLayoutSetAttribute)

// The library's functions, and a handle on the current device.
struct Cublas {
  static absl::StatusOr<std::shared_ptr<Cublas>> Create();
  static absl::StatusOr<std::string> Version();
  absl::Status ToStatus(cublasStatus_t result, std::string_view call) const;

  FUSOR_CUBLAS_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
  std::shared_ptr<cublasLtContext> handle;
};

absl::StatusOr<std::vector<LibraryKernel>> FindMatmulKernels(std::shared_ptr<Cublas> cublas,
                                                             const proto::CublasMatmulThunk& config,
                                                             KernelSearch search);

}  // namespace fusor

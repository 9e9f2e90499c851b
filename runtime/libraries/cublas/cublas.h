// cuBLASLt, loaded at run time.

#pragma once

#include <cublasLt.h>

#include "runtime/libraries/library.h"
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

struct CublasApi {
  FUSOR_CUBLAS_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
};

class Cublas : public Library {
 public:
  static absl::StatusOr<std::unique_ptr<Library>> Open(const DeviceDescription& device);
  static absl::StatusOr<std::string> Version();

  absl::StatusOr<std::vector<LibraryKernel>> Find(std::string_view config,
                                                  KernelSearch search) override;

  const CublasApi& api() const { return api_; }
  cublasLtHandle_t handle() const { return handle_.get(); }
  absl::Status ToStatus(cublasStatus_t result, std::string_view call) const;

 private:
  CublasApi api_;
  std::shared_ptr<cublasLtContext> handle_;
};

// Calls a cuBLASLt function and returns a status that names it.
#define CUBLAS_CALL(cublas, function, ...) \
  (cublas).ToStatus((cublas).api().function(__VA_ARGS__), #function)

}  // namespace fusor

// cuDNN, loaded at run time.
#pragma once

#include <cudnn.h>

#include <memory>

#include "runtime/device.h"
#include "support/dynamic_library.h"

namespace fusor {

#define FUSOR_CUDNN_FUNCTIONS(X)                              \
  X(cudnnBackendCreateDescriptor)                             \
  X(cudnnBackendDestroyDescriptor)                            \
  X(cudnnBackendExecute)                                      \
  X(cudnnBackendFinalize)                                     \
  X(cudnnBackendGetAttribute)                                 \
  X(cudnnBackendSetAttribute)                                 \
  X(cudnnBatchNormalizationBackwardEx)                        \
  X(cudnnBatchNormalizationForwardInference)                  \
  X(cudnnBatchNormalizationForwardTrainingEx)                 \
  X(cudnnCreate)                                              \
  X(cudnnCreateTensorDescriptor)                              \
  X(cudnnDestroy)                                             \
  X(cudnnDestroyTensorDescriptor)                             \
  X(cudnnGetBatchNormalizationBackwardExWorkspaceSize)        \
  X(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize) \
  X(cudnnGetErrorString)                                      \
  X(cudnnSetStream)                                           \
  X(cudnnSetTensor4dDescriptor)

struct CudnnApi {
  FUSOR_CUDNN_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
};

cudnnDataType_t CudnnDataType(proto::PrimitiveType type);

// A cuDNN handle on the current device, for one thread at a time.
class Cudnn {
 public:
  using Tensor = std::shared_ptr<cudnnTensorStruct>;

  // The one place that reports a missing cuDNN.
  static absl::StatusOr<std::shared_ptr<Cudnn>> Create();

  const CudnnApi& api() const { return api_; }
  cudnnHandle_t handle() const { return handle_.get(); }
  absl::Status ToStatus(cudnnStatus_t result, std::string_view call) const;

  absl::Status UseStream(const Stream& stream) const;
  // The sizes must fit in an int.
  absl::StatusOr<Tensor> DescribeTensor(proto::PrimitiveType type, bool channels_last,
                                        int64_t batch, int64_t channels, int64_t pixels) const;

 private:
  CudnnApi api_;
  std::shared_ptr<cudnnContext> handle_;
};

// Calls a cuDNN function and returns a status that names it.
#define CUDNN_CALL(cudnn, function, ...) \
  (cudnn).ToStatus((cudnn).api().function(__VA_ARGS__), #function)

}  // namespace fusor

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
  X(cudnnCreateLRNDescriptor)                                 \
  X(cudnnCreatePoolingDescriptor)                             \
  X(cudnnCreateTensorDescriptor)                              \
  X(cudnnDestroy)                                             \
  X(cudnnDestroyLRNDescriptor)                                \
  X(cudnnDestroyPoolingDescriptor)                            \
  X(cudnnDestroyTensorDescriptor)                             \
  X(cudnnGetBatchNormalizationBackwardExWorkspaceSize)        \
  X(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize) \
  X(cudnnGetErrorString)                                      \
  X(cudnnGetVersion)                                          \
  X(cudnnLRNCrossChannelBackward)                             \
  X(cudnnLRNCrossChannelForward)                              \
  X(cudnnPoolingBackward)                                     \
  X(cudnnPoolingForward)                                      \
  X(cudnnSetLRNDescriptor)                                    \
  X(cudnnSetPoolingNdDescriptor)                              \
  X(cudnnSetStream)                                           \
  X(cudnnSetTensorNdDescriptorEx)

struct CudnnApi {
  FUSOR_CUDNN_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
};

cudnnDataType_t CudnnDataType(proto::PrimitiveType type);

// A cuDNN handle on the current device, for one thread at a time.
class Cudnn {
 public:
  using Tensor = std::shared_ptr<cudnnTensorStruct>;

  // Loads $FUSOR_CUDNN_LIBRARY, or else the usual one. The one place that reports a missing cuDNN.
  static absl::StatusOr<std::shared_ptr<Cudnn>> Create();
  static absl::StatusOr<std::string> Version();

  const CudnnApi& api() const { return api_; }
  cudnnHandle_t handle() const { return handle_.get(); }
  absl::Status ToStatus(cudnnStatus_t result, std::string_view call) const;

  absl::Status UseStream(const Stream& stream) const;
  // `dims` is [batch, channels, spatial...], and each must fit in an int.
  absl::StatusOr<Tensor> DescribeTensor(proto::PrimitiveType type, bool channels_last,
                                        absl::Span<const int64_t> dims) const;

 private:
  CudnnApi api_;
  std::shared_ptr<cudnnContext> handle_;
};

// Calls a cuDNN function and returns a status that names it.
#define CUDNN_CALL(cudnn, function, ...) \
  (cudnn).ToStatus((cudnn).api().function(__VA_ARGS__), #function)

}  // namespace fusor

// cuDNN, loaded at run time.
#pragma once

#include <cudnn.h>

#include <memory>

#include "runtime/libraries/library.h"
#include "support/dynamic_library.h"

namespace fusor {

// The frontend finds those of the graph API by itself.
#define FUSOR_CUDNN_FUNCTIONS(X)                              \
  X(cudnnBatchNormalizationBackwardEx)                        \
  X(cudnnBatchNormalizationForwardInference)                  \
  X(cudnnBatchNormalizationForwardTrainingEx)                 \
  X(cudnnCreate)                                              \
  X(cudnnCreateLRNDescriptor)                                 \
  X(cudnnCreatePoolingDescriptor)                             \
  X(cudnnCreateTensorDescriptor)                              \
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

class Cudnn : public Library {
 public:
  using Tensor = std::shared_ptr<cudnnTensorStruct>;

  // Loads $FUSOR_CUDNN_LIBRARY, or else the usual one. The one place that reports a missing cuDNN.
  static absl::StatusOr<std::unique_ptr<Library>> Open(const DeviceDescription& device);
  static absl::StatusOr<std::string> Version();

  absl::StatusOr<std::vector<LibraryKernel>> Find(std::string_view config,
                                                  KernelSearch search) override;

  const CudnnApi& api() const { return api_; }
  // This thread's, inside `Find` or after `UseStream`.
  cudnnHandle_t handle() const { return HandleOfThread().get(); }
  // As in 90 for sm_90.
  int compute_capability() const { return compute_capability_; }
  absl::Status ToStatus(cudnnStatus_t result, std::string_view call) const;

  absl::Status UseStream(const Stream& stream) const;
  // `dims` is [batch, channels, spatial...], and each must fit in an int.
  absl::StatusOr<Tensor> DescribeTensor(proto::PrimitiveType type, bool channels_last,
                                        absl::Span<const int64_t> dims) const;

 private:
  std::shared_ptr<cudnnContext>& HandleOfThread() const;
  absl::Status LeaseHandle() const;

  CudnnApi api_;
  // Which cuDNN, and which device.
  std::pair<size_t, const void*> kind_;
  int compute_capability_ = 0;
};

// Calls a cuDNN function and returns a status that names it.
#define CUDNN_CALL(cudnn, function, ...) \
  (cudnn).ToStatus((cudnn).api().function(__VA_ARGS__), #function)

}  // namespace fusor

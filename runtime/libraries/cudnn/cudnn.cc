#include "runtime/libraries/cudnn/cudnn.h"

#include <cstdlib>
#include <map>

#include "support/status.h"

namespace fusor {
namespace {

absl::StatusOr<CudnnApi> LoadFunctions() {
  const char* chosen = std::getenv("FUSOR_CUDNN_LIBRARY");
  ASSIGN_OR_RETURN(const DynamicLibrary library,
                   DynamicLibrary::Open("cuDNN 9 (--dnn=generated runs without it)",
                                        chosen != nullptr ? chosen : "libcudnn.so.9"));
  CudnnApi api;
  FUSOR_BIND_FUNCTION(cudnnGetVersion)
  if (const size_t version = api.cudnnGetVersion(); version < 90000) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cuDNN's version is ", version, ", and Fusor needs 9 (--dnn=generated runs without it)"));
  }
  FUSOR_CUDNN_FUNCTIONS(FUSOR_BIND_FUNCTION)
  return api;
}

}  // namespace

cudnnDataType_t CudnnDataType(proto::PrimitiveType type) {
  static const auto* const kTypes =
      new std::map<proto::PrimitiveType, cudnnDataType_t>{{proto::F16, CUDNN_DATA_HALF},
                                                          {proto::BF16, CUDNN_DATA_BFLOAT16},
                                                          {proto::F32, CUDNN_DATA_FLOAT},
                                                          {proto::F64, CUDNN_DATA_DOUBLE}};
  return kTypes->at(type);
}

absl::StatusOr<std::shared_ptr<Cudnn>> Cudnn::Create() {
  auto cudnn = std::make_shared<Cudnn>();
  ASSIGN_OR_RETURN(cudnn->api_, LoadFunctions());
  cudnnHandle_t handle = nullptr;
  RETURN_IF_ERROR(CUDNN_CALL(*cudnn, cudnnCreate, &handle));
  cudnn->handle_.reset(handle, cudnn->api_.cudnnDestroy);
  return cudnn;
}

absl::StatusOr<std::string> Cudnn::Version() {
  ASSIGN_OR_RETURN(const CudnnApi api, LoadFunctions());
  return absl::StrCat("cuDNN ", api.cudnnGetVersion());
}

absl::Status Cudnn::ToStatus(cudnnStatus_t result, std::string_view call) const {
  if (result == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  return Internal(call, " failed: ", api_.cudnnGetErrorString(result));
}

absl::Status Cudnn::UseStream(const Stream& stream) const {
  return CUDNN_CALL(*this, cudnnSetStream, handle(),
                    static_cast<cudaStream_t>(stream.native_handle()));
}

absl::StatusOr<Cudnn::Tensor> Cudnn::DescribeTensor(proto::PrimitiveType type, bool channels_last,
                                                    absl::Span<const int64_t> dims) const {
  const std::vector<int> sizes(dims.begin(), dims.end());
  cudnnTensorDescriptor_t descriptor = nullptr;
  RETURN_IF_ERROR(CUDNN_CALL(*this, cudnnCreateTensorDescriptor, &descriptor));
  Tensor tensor(descriptor, api_.cudnnDestroyTensorDescriptor);
  RETURN_IF_ERROR(CUDNN_CALL(*this, cudnnSetTensorNdDescriptorEx, descriptor,
                             channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                             CudnnDataType(type), static_cast<int>(sizes.size()), sizes.data()));
  return tensor;
}

}  // namespace fusor

#include "runtime/libraries/cudnn/cudnn.h"

#include <cstdlib>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/libraries/cudnn/attention.h"
#include "runtime/libraries/cudnn/batch_norm.h"
#include "runtime/libraries/cudnn/convolution.h"
#include "runtime/libraries/cudnn/windows.h"
#include "runtime/libraries/lease.h"
#include "support/status.h"

// Where the frontend looks for cuDNN's functions.
namespace cudnn_frontend {
void* cudnn_dlhandle = nullptr;  // NOLINT(misc-use-internal-linkage)
}  // namespace cudnn_frontend

namespace fusor {
namespace {

absl::StatusOr<CudnnApi> LoadFunctions() {
  const char* chosen = std::getenv("FUSOR_CUDNN_LIBRARY");
  ASSIGN_OR_RETURN(
      const DynamicLibrary library,
      DynamicLibrary::Open(
          "cuDNN 9 (pip's extra `cudnn` brings it, and --dnn=generated runs without it)",
          chosen != nullptr ? chosen : "libcudnn.so.9"));
  CudnnApi api;
  FUSOR_BIND_FUNCTION(cudnnGetVersion)
  if (const size_t version = api.cudnnGetVersion(); version < 90000) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cuDNN's version is ", version, ", and Fusor needs 9 (--dnn=generated runs without it)"));
  }
  FUSOR_CUDNN_FUNCTIONS(FUSOR_BIND_FUNCTION)
  [[maybe_unused]] static void* const kFirst = cudnn_frontend::cudnn_dlhandle = library.handle();
  return api;
}

cudnnDataType_t DataType(proto::PrimitiveType type) {
  static const auto* const kTypes =
      new std::map<proto::PrimitiveType, cudnnDataType_t>{{proto::F16, CUDNN_DATA_HALF},
                                                          {proto::BF16, CUDNN_DATA_BFLOAT16},
                                                          {proto::F32, CUDNN_DATA_FLOAT},
                                                          {proto::F64, CUDNN_DATA_DOUBLE}};
  return kTypes->at(type);
}

const LibraryRegistration kRegistration("cudnn", {Cudnn::Open, Cudnn::Version});

}  // namespace

absl::StatusOr<std::unique_ptr<Library>> Cudnn::Open(const DeviceDescription& device) {
  auto cudnn = std::make_unique<Cudnn>();
  if (!absl::SimpleAtoi(absl::StripPrefix(device.arch, "sm_"), &cudnn->compute_capability_))
    return InvalidArgument("cuDNN needs a GPU");
  ASSIGN_OR_RETURN(cudnn->api_, LoadFunctions());
  cudnn->kind_ = {cudnn->api_.cudnnGetVersion(), CurrentCudaContext()};
  RETURN_IF_ERROR(cudnn->LeaseHandle());
  return cudnn;
}

// A handle holds megabytes on the device and serves one thread at a time, so a thread has one for
// all its executables.
std::shared_ptr<cudnnContext>& Cudnn::HandleOfThread() const {
  thread_local std::map<decltype(kind_), std::shared_ptr<cudnnContext>> handles;
  return handles[kind_];
}

absl::Status Cudnn::LeaseHandle() const {
  if (handle() != nullptr) return absl::OkStatus();
  const auto create = [&]() -> absl::StatusOr<cudnnHandle_t> {
    cudnnHandle_t made = nullptr;
    RETURN_IF_ERROR(CUDNN_CALL(*this, cudnnCreate, &made));
    return made;
  };
  ASSIGN_OR_RETURN(HandleOfThread(), Lease<cudnnContext>(kind_, create));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Cudnn::Version() {
  ASSIGN_OR_RETURN(const CudnnApi api, LoadFunctions());
  return absl::StrCat("cuDNN ", api.cudnnGetVersion());
}

absl::StatusOr<std::vector<LibraryKernel>> Cudnn::Find(std::string_view config,
                                                       KernelSearch search) {
  proto::CudnnCall call;
  if (!call.ParseFromString(config)) return Internal("the call to cuDNN is damaged");
  RETURN_IF_ERROR(LeaseHandle());
  // The handle's last stream may be gone.
  RETURN_IF_ERROR(CUDNN_CALL(*this, cudnnSetStream, handle(), nullptr));
  if (call.has_convolution()) return FindConvolutionKernels(*this, call.convolution(), search);
  ASSIGN_OR_RETURN(LibraryKernel kernel,
                   call.has_attention() ? MakeAttentionKernel(*this, call.attention())
                   : call.has_pool()    ? MakePoolKernel(*this, call.pool())
                   : call.has_lrn()     ? MakeLrnKernel(*this, call.lrn())
                                        : MakeBatchNormKernel(*this, call.batch_norm()));
  return std::vector{std::move(kernel)};
}

absl::Status Cudnn::ToStatus(cudnnStatus_t result, std::string_view call) const {
  if (result == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  return {CUDNN_STATUS_CATEGORY(result) == CUDNN_STATUS_NOT_SUPPORTED
              ? absl::StatusCode::kUnimplemented
              : absl::StatusCode::kInternal,
          absl::StrCat(call, " failed: ", api_.cudnnGetErrorString(result))};
}

absl::Status Cudnn::UseStream(const Stream& stream) const {
  RETURN_IF_ERROR(LeaseHandle());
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
                             channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, DataType(type),
                             static_cast<int>(sizes.size()), sizes.data()));
  return tensor;
}

}  // namespace fusor

#include "runtime/cuda/recording_streams.h"

#include <map>
#include <mutex>

#include "support/status.h"

namespace fusor {
namespace {

absl::StatusOr<CUgreenCtx> CreateGreenContext(CUdevice device) {
  CUdevResource multiprocessors = {};
  RETURN_IF_ERROR(
      CUDA_CALL(cuDeviceGetDevResource, device, &multiprocessors, CU_DEV_RESOURCE_TYPE_SM));
  CUdevResourceDesc description = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuDevResourceGenerateDesc, &description, &multiprocessors, 1));
  CUgreenCtx context = nullptr;
  RETURN_IF_ERROR(
      CUDA_CALL(cuGreenCtxCreate, &context, description, device, CU_GREEN_CTX_DEFAULT_STREAM));
  return context;
}

}  // namespace

absl::StatusOr<CUstream> CreateRecordingStream() {
  // Never destroyed, like the primary contexts.
  static auto* const kContexts = new std::map<CUdevice, absl::StatusOr<CUgreenCtx>>;
  static auto* const kMutex = new std::mutex;
  CUdevice device = 0;
  RETURN_IF_ERROR(CUDA_CALL(cuCtxGetDevice, &device));
  const std::lock_guard lock(*kMutex);
  if (!kContexts->contains(device)) kContexts->emplace(device, CreateGreenContext(device));
  ASSIGN_OR_RETURN(CUgreenCtx context, kContexts->at(device));
  CUstream stream = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuGreenCtxStreamCreate, &stream, context, CU_STREAM_NON_BLOCKING, 0));
  return stream;
}

absl::StatusOr<CUcontext> ContextOf(CUstream stream) {
  CUgreenCtx green = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuStreamGetGreenCtx, stream, &green));
  CUcontext context = nullptr;
  RETURN_IF_ERROR(green != nullptr ? CUDA_CALL(cuCtxFromGreenCtx, &context, green)
                                   : CUDA_CALL(cuCtxGetCurrent, &context));
  return context;
}

absl::StatusOr<CUstream> CreateStreamBeside(CUstream stream) {
  CUgreenCtx green = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuStreamGetGreenCtx, stream, &green));
  CUstream other = nullptr;
  RETURN_IF_ERROR(green != nullptr
                      ? CUDA_CALL(cuGreenCtxStreamCreate, &other, green, CU_STREAM_NON_BLOCKING, 0)
                      : CUDA_CALL(cuStreamCreate, &other, CU_STREAM_NON_BLOCKING));
  return other;
}

absl::StatusOr<CapturePoint> CapturePoint::Of(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CapturePoint point;
  RETURN_IF_ERROR(CUDA_CALL(cuStreamGetCaptureInfo, stream, &status, nullptr, &point.graph,
                            &point.nodes, &point.edges, &point.count));
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    return InvalidArgument("the stream's capture has failed");
  return point;
}

}  // namespace fusor

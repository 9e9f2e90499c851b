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

}  // namespace fusor

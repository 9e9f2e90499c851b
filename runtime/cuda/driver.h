// The CUDA driver, loaded at run time so that one binary starts on any machine.
#pragma once

#include <cuda.h>

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "support/dynamic_library.h"

namespace fusor {

#define FUSOR_DRIVER_FUNCTIONS(X)       \
  X(cuCtxFromGreenCtx)                  \
  X(cuCtxGetCurrent)                    \
  X(cuCtxGetDevice)                     \
  X(cuCtxSetCurrent)                    \
  X(cuDevResourceGenerateDesc)          \
  X(cuDeviceGet)                        \
  X(cuDeviceGetAttribute)               \
  X(cuDeviceGetDevResource)             \
  X(cuDeviceGetName)                    \
  X(cuDevicePrimaryCtxRetain)           \
  X(cuDriverGetVersion)                 \
  X(cuEventCreate)                      \
  X(cuEventDestroy)                     \
  X(cuEventElapsedTime)                 \
  X(cuEventRecord)                      \
  X(cuEventSynchronize)                 \
  X(cuFuncGetAttribute)                 \
  X(cuFuncSetAttribute)                 \
  X(cuGetErrorName)                     \
  X(cuGetErrorString)                   \
  X(cuGraphAddDependencies)             \
  X(cuGraphAddKernelNode)               \
  X(cuGraphAddNode)                     \
  X(cuGraphConditionalHandleCreate)     \
  X(cuGraphDestroy)                     \
  X(cuGraphDestroyNode)                 \
  X(cuGraphExecDestroy)                 \
  X(cuGraphExecKernelNodeSetParams)     \
  X(cuGraphExecMemcpyNodeSetParams)     \
  X(cuGraphExecMemsetNodeSetParams)     \
  X(cuGraphGetNodes)                    \
  X(cuGraphInstantiateWithFlags)        \
  X(cuGraphKernelNodeGetParams)         \
  X(cuGraphLaunch)                      \
  X(cuGraphMemcpyNodeGetParams)         \
  X(cuGraphMemsetNodeGetParams)         \
  X(cuGraphNodeGetDependencies)         \
  X(cuGraphNodeGetDependentNodes)       \
  X(cuGraphNodeGetType)                 \
  X(cuGraphRetainUserObject)            \
  X(cuGreenCtxCreate)                   \
  X(cuGreenCtxStreamCreate)             \
  X(cuInit)                             \
  X(cuLaunchKernel)                     \
  X(cuLaunchKernelEx)                   \
  X(cuLibraryGetKernel)                 \
  X(cuLibraryLoadData)                  \
  X(cuMemAllocFromPoolAsync)            \
  X(cuMemFreeAsync)                     \
  X(cuMemFreeHost)                      \
  X(cuMemGetInfo)                       \
  X(cuMemHostAlloc)                     \
  X(cuMemPoolCreate)                    \
  X(cuMemPoolDestroy)                   \
  X(cuMemPoolSetAttribute)              \
  X(cuMemPoolTrimTo)                    \
  X(cuMemcpyAsync)                      \
  X(cuMemsetD8Async)                    \
  X(cuModuleGetFunction)                \
  X(cuModuleLoadData)                   \
  X(cuModuleUnload)                     \
  X(cuOccupancyMaxPotentialClusterSize) \
  X(cuStreamBeginCapture)               \
  X(cuStreamBeginCaptureToGraph)        \
  X(cuStreamCreate)                     \
  X(cuStreamDestroy)                    \
  X(cuStreamEndCapture)                 \
  X(cuStreamGetCaptureInfo)             \
  X(cuStreamGetGreenCtx)                \
  X(cuStreamGetId)                      \
  X(cuStreamSynchronize)                \
  X(cuStreamUpdateCaptureDependencies)  \
  X(cuStreamWaitEvent)                  \
  X(cuTensorMapEncodeTiled)             \
  X(cuThreadExchangeStreamCaptureMode)  \
  X(cuUserObjectCreate)                 \
  X(cuUserObjectRelease)

struct CudaDriver {
  FUSOR_DRIVER_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
};

// Loads and initializes the driver on the first call. NotFound means a machine with no GPU.
absl::Status LoadCudaDriver();
// Valid once LoadCudaDriver has succeeded.
const CudaDriver& Cuda();

absl::Status ToStatus(CUresult result, std::string_view call);

// Owns a driver handle. A failed release has nowhere to go and repeats an earlier error.
template <auto kRelease>
struct Release {
  void operator()(auto* handle) const { (Cuda().*kRelease)(handle); }
};
template <typename Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<kRelease>>;

inline CUdeviceptr AsDevicePointer(const void* address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

// Calls a driver function and returns a status that names it.
#define CUDA_CALL(function, ...) ::fusor::ToStatus(::fusor::Cuda().function(__VA_ARGS__), #function)

}  // namespace fusor

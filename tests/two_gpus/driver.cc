// Stands in for a driver with two GPUs, of which the second is smaller. Nothing runs. Each resource
// remembers its context, a use from the other one fails, and the launches are counted.

#include <cuda.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>

namespace {

struct Resource {
  int gpu = 0;
  bool is_capturing = false;
};

std::array<Resource, 2> contexts = {{{0}, {1}}};
thread_local Resource* current = nullptr;
std::array<int, 2> launches = {};

Resource& Behind(const void* handle) { return *static_cast<Resource*>(const_cast<void*>(handle)); }

// A null stream is the current context's own.
CUresult Use(std::initializer_list<const void*> handles) {
  for (const void* handle : handles) {
    if (current == nullptr || (handle != nullptr && Behind(handle).gpu != current->gpu))
      return CUDA_ERROR_INVALID_CONTEXT;
  }
  return CUDA_SUCCESS;
}

template <typename Handle>
CUresult Make(Handle* handle, const void* parent = nullptr) {
  if (const CUresult result = Use({parent}); result != CUDA_SUCCESS) return result;
  *handle = reinterpret_cast<Handle>(new Resource{current->gpu});
  return CUDA_SUCCESS;
}

template <typename T>
CUresult Give(T* place, auto value) {
  if (place != nullptr) *place = (T)value;
  return CUDA_SUCCESS;
}

CUresult Launch(const void* code, CUstream stream) {
  const CUresult result = Use({code, stream});
  if (result == CUDA_SUCCESS && (stream == nullptr || !Behind(stream).is_capturing))
    ++launches[current->gpu];
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
extern "C" {

int launches_on(int gpu) { return launches[gpu]; }
int current_gpu() { return current != nullptr ? current->gpu : -1; }

CUresult cuDriverGetVersion(int* version) { return Give(version, 13000); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return ordinal < 2 ? Give(device, ordinal) : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  std::snprintf(name, size, "GPU %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device == 0 ? 0 : 6},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device == 0 ? 108 : 72},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 1536},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 64 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 100 << 10},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 6 << 20},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1 << 20},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 4096}};
  return Give(value, values[attribute]);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Give(context, &contexts[device]);
}
CUresult cuCtxGetCurrent(CUcontext* context) { return Give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return Give(&current, context); }
CUresult cuCtxGetDevice(CUdevice* device) { return Give(device, current->gpu); }
CUresult cuGreenCtxCreate(CUgreenCtx* context, CUdevResourceDesc, CUdevice device, unsigned) {
  return Give(context, &contexts[device]);
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return Make(pool, &contexts[properties->location.id]);
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  Give(address, std::aligned_alloc(256, (bytes / 256 + 1) * 256));
  return Use({pool, stream});
}
CUresult cuMemcpyAsync(CUdeviceptr, CUdeviceptr, size_t, CUstream stream) { return Use({stream}); }

CUresult cuStreamCreate(CUstream* stream, unsigned) { return Make(stream); }
CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx context, unsigned, int) {
  return Make(stream, context);
}
CUresult cuStreamSynchronize(CUstream stream) { return Use({stream}); }
CUresult cuEventCreate(CUevent* event, unsigned) { return Make(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return Use({event, stream}); }

CUresult cuModuleLoadData(CUmodule* module, const void*) { return Make(module); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char*) {
  return Make(function, module);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void**, void**) {
  return Launch(function, config->hStream);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return Give(&Behind(stream).is_capturing, true);
}
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*,
                                CUgraph*, const CUgraphNode**, const CUgraphEdgeData**, size_t*) {
  return Give(status, stream != nullptr && Behind(stream).is_capturing ? 1 : 0);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  Behind(stream).is_capturing = false;
  return Make(graph, stream);
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* runnable, CUgraph graph, unsigned long long) {
  return Make(runnable, graph);
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) { return Launch(graph, stream); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)

#include "runtime/cuda/cuda_device.h"

#include <array>

#include "absl/container/inlined_vector.h"
#include "runtime/cuda/driver.h"
#include "support/status.h"

namespace fusor {
namespace {

// Owns a driver handle. A failed release has nowhere to go and repeats an earlier error.
template <auto kRelease>
struct Release {
  void operator()(auto* handle) const { (Cuda().*kRelease)(handle); }
};
template <typename Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<kRelease>>;

CUdeviceptr AsDevicePointer(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

class CudaEvent : public Event {
 public:
  explicit CudaEvent(CUevent event) : event_(event) {}
  CUevent get() const { return event_.get(); }

  absl::StatusOr<double> MicrosecondsSince(const Event& start) const override {
    float milliseconds = 0;
    RETURN_IF_ERROR(CUDA_CALL(cuEventSynchronize, get()));
    RETURN_IF_ERROR(CUDA_CALL(cuEventElapsedTime, &milliseconds,
                              static_cast<const CudaEvent&>(start).get(), get()));
    return 1e3 * milliseconds;
  }

 private:
  Owned<CUevent, &CudaDriver::cuEventDestroy> event_;
};

class CudaGraph : public Recording {
 public:
  explicit CudaGraph(CUgraphExec graph) : graph_(graph) {}
  absl::Status Replay(Stream& stream) override {
    return CUDA_CALL(cuGraphLaunch, graph_.get(), static_cast<CUstream>(stream.native_handle()));
  }

 private:
  Owned<CUgraphExec, &CudaDriver::cuGraphExecDestroy> graph_;
};

class CudaStream : public Stream {
 public:
  CudaStream(CUstream stream, bool owned) : stream_(stream), owner_(owned ? stream : nullptr) {}
  ~CudaStream() override {
    if (owner_) Cuda().cuStreamSynchronize(stream_);
  }

  absl::Status Copy(void* target, const void* source, int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    return CUDA_CALL(cuMemcpyAsync, AsDevicePointer(target), AsDevicePointer(source), bytes,
                     stream_);
  }

  absl::Status Zero(void* target, int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    return CUDA_CALL(cuMemsetD8Async, AsDevicePointer(target), 0, bytes, stream_);
  }

  absl::StatusOr<std::unique_ptr<Event>> Record() override { return Mark(CU_EVENT_DEFAULT); }
  absl::StatusOr<std::unique_ptr<Event>> RecordUntimed() override {
    return Mark(CU_EVENT_DISABLE_TIMING);
  }

  absl::Status WaitFor(const Event& event) override {
    return CUDA_CALL(cuStreamWaitEvent, stream_, static_cast<const CudaEvent&>(event).get(), 0);
  }

  absl::Status Synchronize() override { return CUDA_CALL(cuStreamSynchronize, stream_); }

  // On a stream of its own, because a borrowed one may be the default stream, which cannot capture.
  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      std::function<absl::Status(Stream&)> work) override {
    CUstream handle = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING));
    CudaStream recorder(handle, /*owned=*/true);
    RETURN_IF_ERROR(CUDA_CALL(cuStreamBeginCapture, handle, CU_STREAM_CAPTURE_MODE_RELAXED));
    absl::Status status = work(recorder);
    CUgraph captured = nullptr;
    status.Update(CUDA_CALL(cuStreamEndCapture, handle, &captured));
    const Owned<CUgraph, &CudaDriver::cuGraphDestroy> graph(captured);
    RETURN_IF_ERROR(status);
    CUgraphExec runnable = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuGraphInstantiateWithFlags, &runnable, graph.get(), 0));
    return std::make_unique<CudaGraph>(runnable);
  }

  bool IsCapturing() const override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return Cuda().cuStreamIsCapturing(stream_, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  void* native_handle() const override { return stream_; }

 private:
  absl::StatusOr<std::unique_ptr<Event>> Mark(unsigned flags) {
    CUevent handle = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuEventCreate, &handle, flags));
    auto event = std::make_unique<CudaEvent>(handle);
    RETURN_IF_ERROR(CUDA_CALL(cuEventRecord, handle, stream_));
    return event;
  }

  CUstream stream_;
  Owned<CUstream, &CudaDriver::cuStreamDestroy> owner_;
};

class CudaKernel : public LoadedKernel {
 public:
  absl::Status Load(const proto::Kernel& kernel) {
    CUmodule module = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuModuleLoadData, &module, kernel.image().data()));
    module_.reset(module);
    RETURN_IF_ERROR(CUDA_CALL(cuModuleGetFunction, &function_, module, kernel.name().c_str()));

    const proto::LaunchShape& launch = kernel.launch();
    config_ = {.gridDimX = static_cast<unsigned>(launch.blocks()),
               .gridDimY = 1,
               .gridDimZ = 1,
               .blockDimX = static_cast<unsigned>(launch.threads()),
               .blockDimY = 1,
               .blockDimZ = 1,
               .sharedMemBytes = static_cast<unsigned>(launch.shared_bytes()),
               .attrs = &attribute_};
    if (launch.cooperative()) {
      attribute_ = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
      config_.numAttrs = 1;
    } else if (launch.cluster() > 1) {
      attribute_ = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                    .value = {.clusterDim = {static_cast<unsigned>(launch.cluster()), 1, 1}}};
      config_.numAttrs = 1;
      RETURN_IF_ERROR(CUDA_CALL(cuFuncSetAttribute, function_,
                                CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    }
    return CUDA_CALL(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     launch.shared_bytes());
  }

  absl::Status Launch(Stream& stream, absl::Span<void* const> arguments) override {
    absl::InlinedVector<void*, 64> parameters;
    for (void* const& argument : arguments) parameters.push_back(const_cast<void**>(&argument));
    CUlaunchConfig config = config_;
    config.hStream = static_cast<CUstream>(stream.native_handle());
    return CUDA_CALL(cuLaunchKernelEx, &config, function_, parameters.data(), nullptr);
  }

  int registers() const override {
    int count = 0;
    Cuda().cuFuncGetAttribute(&count, CU_FUNC_ATTRIBUTE_NUM_REGS, function_);
    return count;
  }

 private:
  Owned<CUmodule, &CudaDriver::cuModuleUnload> module_;
  CUfunction function_ = nullptr;
  CUlaunchAttribute attribute_ = {};
  CUlaunchConfig config_ = {};
};

absl::StatusOr<DeviceDescription> Describe(CUdevice device) {
  absl::Status status;
  const auto get = [&](CUdevice_attribute attribute) {
    int value = 0;
    status.Update(CUDA_CALL(cuDeviceGetAttribute, &value, attribute, device));
    return value;
  };
  std::array<char, 256> name = {};
  RETURN_IF_ERROR(CUDA_CALL(cuDeviceGetName, name.data(), name.size(), device));
  const int capability = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const bool has_clusters = get(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0;
  // Two transfers a clock; a copy reaches about nine tenths of that.
  const double peak_bytes_per_us = 2e-3 * get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                                   get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  DeviceDescription description{
      .name = name.data(),
      .arch = absl::StrCat("sm_", capability),
      .multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .max_block_threads = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .multiprocessor_threads = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      .multiprocessor_registers = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
      .multiprocessor_shared_bytes = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      .reserved_block_shared_bytes = get(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK),
      // Past the portable 8, each architecture has its own limit.
      .max_cluster_blocks = !has_clusters      ? 1
                            : capability == 90 ? 16
                                               : 8,
      .l2_bytes = get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
      .bytes_per_us = 0.9 * peak_bytes_per_us};
  RETURN_IF_ERROR(status);
  if (capability < 80) {
    return absl::FailedPreconditionError(
        absl::StrCat(description.name, " is ", description.arch, "; Fusor needs sm_80 or newer"));
  }
  return description;
}

class CudaDevice : public Device {
 public:
  absl::Status Open(int ordinal) {
    CUdevice device = 0;
    RETURN_IF_ERROR(CUDA_CALL(cuDeviceGet, &device, ordinal));
    ASSIGN_OR_RETURN(description_, Describe(device));
    RETURN_IF_ERROR(CUDA_CALL(cuDevicePrimaryCtxRetain, &context_, device));
    ASSIGN_OR_RETURN(pool_stream_, CreateStream());

    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
    CUmemoryPool pool = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuMemPoolCreate, &pool, &properties));
    pool_.reset(pool);
    uint64_t kept_for_reuse = uint64_t{2} << 30;
    return CUDA_CALL(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                     &kept_for_reuse);
  }

  absl::Status MakeCurrent() const { return CUDA_CALL(cuCtxSetCurrent, context_); }
  const DeviceDescription& description() const override { return description_; }

  absl::StatusOr<DeviceBuffer> Allocate(int64_t bytes) override {
    if (bytes == 0) return DeviceBuffer();
    RETURN_IF_ERROR(MakeCurrent());
    auto* stream = static_cast<CUstream>(pool_stream_->native_handle());
    CUdeviceptr address = 0;
    RETURN_IF_ERROR(At(absl::StrCat("allocating ", bytes, " bytes on the GPU"),
                       CUDA_CALL(cuMemAllocFromPoolAsync, &address, bytes, pool_.get(), stream)));
    DeviceBuffer buffer(std::bit_cast<char*>(address), [stream](char* freed) {
      Cuda().cuMemFreeAsync(AsDevicePointer(freed), stream);
    });
    RETURN_IF_ERROR(pool_stream_->Synchronize());  // Now any stream may use it.
    return buffer;
  }

  absl::StatusOr<DeviceBuffer> AllocatePinned(int64_t bytes) override {
    if (bytes == 0) return DeviceBuffer();
    RETURN_IF_ERROR(MakeCurrent());
    void* address = nullptr;
    RETURN_IF_ERROR(
        At(absl::StrCat("pinning ", bytes, " bytes"), CUDA_CALL(cuMemAllocHost, &address, bytes)));
    return DeviceBuffer(static_cast<char*>(address),
                        [](char* freed) { Cuda().cuMemFreeHost(freed); });
  }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    RETURN_IF_ERROR(MakeCurrent());
    CUstream stream = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    return std::make_unique<CudaStream>(stream, /*owned=*/true);
  }

  absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(const proto::Kernel& kernel) override {
    RETURN_IF_ERROR(MakeCurrent());
    auto loaded = std::make_unique<CudaKernel>();
    RETURN_IF_ERROR(loaded->Load(kernel));
    return loaded;
  }

 private:
  DeviceDescription description_;
  // Never released: others in the process may hold memory in it.
  CUcontext context_ = nullptr;
  Owned<CUmemoryPool, &CudaDriver::cuMemPoolDestroy> pool_;
  std::unique_ptr<Stream> pool_stream_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal) {
  RETURN_IF_ERROR(LoadCudaDriver());
  auto device = std::make_unique<CudaDevice>();
  RETURN_IF_ERROR(device->Open(ordinal));
  return device;
}

std::unique_ptr<Stream> BorrowCudaStream(void* handle) {
  return std::make_unique<CudaStream>(static_cast<CUstream>(handle), /*owned=*/false);
}

}  // namespace fusor

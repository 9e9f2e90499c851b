#include "runtime/cuda/cuda_device.h"

#include <array>
#include <bit>

#include "absl/cleanup/cleanup.h"
#include "runtime/cuda/cuda_kernel.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/graph_resources.h"
#include "support/status.h"

namespace fusor {
namespace {

constexpr int kPortableClusterBlocks = 8;

// It depends on the chip and on how that is partitioned, and the driver tells only for a kernel.
absl::StatusOr<int> LargestCluster(const DeviceDescription& device) {
  constexpr const char* kEmptyKernel =
      ".version 8.1\n.target sm_90\n.address_size 64\n.entry empty() { ret; }";
  CUmodule loaded = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuModuleLoadData, &loaded, kEmptyKernel));
  const Owned<CUmodule, &CudaDriver::cuModuleUnload> module(loaded);
  CUfunction function = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuModuleGetFunction, &function, loaded, "empty"));
  // Each block takes a whole multiprocessor.
  const int shared_bytes = device.multiprocessor_shared_bytes - device.reserved_block_shared_bytes;
  for (const auto& [attribute, value] :
       {std::pair(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
        {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes}})
    RETURN_IF_ERROR(CUDA_CALL(cuFuncSetAttribute, function, attribute, value));
  const CUlaunchConfig config = {16,
                                 1,
                                 1,
                                 static_cast<unsigned>(device.max_block_threads),
                                 1,
                                 1,
                                 static_cast<unsigned>(shared_bytes)};
  int blocks = 0;
  RETURN_IF_ERROR(CUDA_CALL(cuOccupancyMaxPotentialClusterSize, &blocks, function, &config));
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(blocks, 1))));
}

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
      .max_cluster_blocks = has_clusters ? kPortableClusterBlocks : 1,
      .l2_bytes = get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
      .bytes_per_us = 0.9 * peak_bytes_per_us};
  RETURN_IF_ERROR(status);
  if (capability < 80) {
    return absl::FailedPreconditionError(
        absl::StrCat(description.name, " is ", description.arch, "; Fusor needs sm_80 or newer"));
  }
  return description;
}

using Pool = Owned<CUmemoryPool, &CudaDriver::cuMemPoolDestroy>;

absl::StatusOr<Pool> CreatePool(int ordinal, uint64_t kept_for_reuse) {
  const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
  CUmemoryPool handle = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuMemPoolCreate, &handle, &properties));
  Pool pool(handle);
  RETURN_IF_ERROR(
      CUDA_CALL(cuMemPoolSetAttribute, handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_for_reuse));
  return pool;
}

absl::StatusOr<void*> AllocateFrom(const Pool& pool, Stream& stream, int64_t bytes) {
  CUdeviceptr address = 0;
  const absl::Status status = CUDA_CALL(cuMemAllocFromPoolAsync, &address, bytes, pool.get(),
                                        static_cast<CUstream>(stream.native_handle()));
  if (!absl::IsResourceExhausted(status)) {
    RETURN_IF_ERROR(status);
    return std::bit_cast<void*>(address);
  }
  size_t free = 0;
  size_t total = 0;
  Cuda().cuMemGetInfo(&free, &total);
  return absl::ResourceExhaustedError(absl::StrCat("out of GPU memory: ", bytes,
                                                   " more bytes are needed, and ", free, " of ",
                                                   total, " are free"));
}

class CudaDevice : public Device {
 public:
  absl::Status Open(int ordinal) {
    CUdevice device = 0;
    RETURN_IF_ERROR(CUDA_CALL(cuDeviceGet, &device, ordinal));
    ASSIGN_OR_RETURN(description_, Describe(device));
    RETURN_IF_ERROR(CUDA_CALL(cuDevicePrimaryCtxRetain, &context_, device));
    return Enter([&] {
      // A driver may come without its compiler for PTX.
      if (description_.max_cluster_blocks > 1)
        description_.max_cluster_blocks =
            LargestCluster(description_).value_or(kPortableClusterBlocks);
      ASSIGN_OR_RETURN(pool_stream_, CreateStream());
      ASSIGN_OR_RETURN(pool_, CreatePool(ordinal, /*kept_for_reuse=*/uint64_t{2} << 30));
      ASSIGN_OR_RETURN(ordered_pool_, CreatePool(ordinal, UINT64_MAX));
      return absl::OkStatus();
    });
  }

  absl::Status MakeCurrent() const { return CUDA_CALL(cuCtxSetCurrent, context_); }
  const DeviceDescription& description() const override { return description_; }

  absl::StatusOr<DeviceBuffer> Allocate(int64_t bytes) override {
    if (bytes == 0) return DeviceBuffer();
    RETURN_IF_ERROR(MakeCurrent());
    ASSIGN_OR_RETURN(void* address, AllocateFrom(pool_, *pool_stream_, bytes));
    DeviceBuffer buffer(static_cast<char*>(address),
                        [this](char* freed) { FreeInOrder(*pool_stream_, freed).IgnoreError(); });
    RETURN_IF_ERROR(pool_stream_->Synchronize());  // Now any stream may use it.
    return buffer;
  }

  absl::Status ReleaseUnusedMemory() override {
    RETURN_IF_ERROR(MakeCurrent());
    // Memory counts as used until the host has seen its free happen.
    RETURN_IF_ERROR(pool_stream_->Synchronize());
    return CUDA_CALL(cuMemPoolTrimTo, pool_.get(), 0);
  }

  absl::StatusOr<void*> AllocatePinned(int64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_ERROR(
        CUDA_CALL(cuMemHostAlloc, &memory, std::max<int64_t>(bytes, 1), CU_MEMHOSTALLOC_PORTABLE));
    return memory;
  }

  absl::Status FreePinned(void* memory) override { return CUDA_CALL(cuMemFreeHost, memory); }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    RETURN_IF_ERROR(MakeCurrent());
    return CreateCudaStream();
  }

  absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(const proto::Kernel& kernel) override {
    RETURN_IF_ERROR(MakeCurrent());
    return LoadCudaKernel(kernel);
  }

  absl::Status Enter(absl::FunctionRef<absl::Status()> work) override {
    CUcontext callers = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuCtxGetCurrent, &callers));
    if (callers != context_) RETURN_IF_ERROR(MakeCurrent());
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    Cuda().cuThreadExchangeStreamCaptureMode(&mode);
    const absl::Cleanup put_back = [&] {
      Cuda().cuThreadExchangeStreamCaptureMode(&mode);
      if (callers != context_) Cuda().cuCtxSetCurrent(callers);
    };
    FreeReleasedResources(context_);
    return work();
  }

  std::unique_ptr<Stream> Borrow(void* handle) override { return BorrowCudaStream(handle); }

  absl::StatusOr<void*> AllocateInOrder(Stream& stream, int64_t bytes) override {
    return AllocateFrom(ordered_pool_, stream, std::max<int64_t>(bytes, 1));
  }

  absl::Status FreeInOrder(Stream& stream, void* memory) override {
    return CUDA_CALL(cuMemFreeAsync, AsDevicePointer(memory),
                     static_cast<CUstream>(stream.native_handle()));
  }

 private:
  DeviceDescription description_;
  // Never released: others in the process may hold memory in it.
  CUcontext context_ = nullptr;
  Pool pool_;
  Pool ordered_pool_;
  std::unique_ptr<Stream> pool_stream_;
};

}  // namespace

const void* CurrentCudaContext() {
  CUcontext context = nullptr;
  if (LoadCudaDriver().ok()) Cuda().cuCtxGetCurrent(&context);
  return context;
}

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal, bool makes_current) {
  RETURN_IF_ERROR(LoadCudaDriver());
  auto device = std::make_unique<CudaDevice>();
  RETURN_IF_ERROR(device->Open(ordinal));
  if (makes_current) RETURN_IF_ERROR(device->MakeCurrent());
  return device;
}

}  // namespace fusor

#include "runtime/cuda/cuda_kernel.h"

#include <array>

#include "absl/container/inlined_vector.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::Status Encode(const proto::TensorMap& map, void* address, CUtensorMap& encoded) {
  constexpr cuuint64_t kElementBytes = 2;
  const auto columns = static_cast<cuuint64_t>(map.columns());
  const auto rows = static_cast<cuuint64_t>(map.rows());
  const std::array dims = {columns, rows, static_cast<cuuint64_t>(map.batch())};
  const std::array strides = {columns * kElementBytes, rows * columns * kElementBytes};
  const std::array<cuuint32_t, 3> box = {64, static_cast<cuuint32_t>(map.box_rows()), 1};
  const std::array<cuuint32_t, 3> steps = {1, 1, 1};
  return CUDA_CALL(cuTensorMapEncodeTiled, &encoded, CU_TENSOR_MAP_DATA_TYPE_UINT16, dims.size(),
                   address, dims.data(), strides.data(), box.data(), steps.data(),
                   CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                   CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

class CudaKernel : public LoadedKernel {
 public:
  absl::Status Load(const proto::Kernel& kernel) {
    CUmodule module = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuModuleLoadData, &module, kernel.image().data()));
    module_.reset(module);
    RETURN_IF_ERROR(CUDA_CALL(cuModuleGetFunction, &function_, module, kernel.name().c_str()));
    launch_ = kernel.launch();
    maps_.resize(launch_.tensor_maps_size());
    if (launch_.cooperative()) {
      attributes_.push_back({.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}});
    } else if (launch_.cluster() > 1) {
      attributes_.push_back(
          {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
           .value = {.clusterDim = {static_cast<unsigned>(launch_.cluster()), 1, 1}}});
      RETURN_IF_ERROR(CUDA_CALL(cuFuncSetAttribute, function_,
                                CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    }
    // Last, so that a launch can leave it out.
    attributes_.push_back({.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                           .value = {.programmaticStreamSerializationAllowed = 1}});
    return CUDA_CALL(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     launch_.shared_bytes());
  }

  absl::Status Launch(Stream& stream, absl::Span<void* const> arguments,
                      bool starts_early) override {
    absl::InlinedVector<void*, 64> parameters;
    for (void* const& argument : arguments) parameters.push_back(const_cast<void**>(&argument));
    for (int i = 0; const proto::TensorMap& map : launch_.tensor_maps()) {
      RETURN_IF_ERROR(Encode(map, arguments[map.argument()], maps_[i]));
      parameters.push_back(&maps_[i++]);
    }
    const CUlaunchConfig config = {
        .gridDimX = static_cast<unsigned>(launch_.blocks()),
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = static_cast<unsigned>(launch_.threads()),
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = static_cast<unsigned>(launch_.shared_bytes()),
        .hStream = static_cast<CUstream>(stream.native_handle()),
        .attrs = attributes_.data(),
        .numAttrs = static_cast<unsigned>(attributes_.size() - (starts_early ? 0 : 1))};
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
  proto::LaunchShape launch_;
  std::vector<CUlaunchAttribute> attributes_;
  // Refilled on each launch.
  std::vector<CUtensorMap> maps_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadCudaKernel(const proto::Kernel& kernel) {
  auto loaded = std::make_unique<CudaKernel>();
  RETURN_IF_ERROR(loaded->Load(kernel));
  return loaded;
}

absl::StatusOr<CUkernel> LoadPtxKernel(const char* ptx, const char* name) {
  CUlibrary library = nullptr;
  RETURN_IF_ERROR(
      CUDA_CALL(cuLibraryLoadData, &library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CUkernel kernel = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuLibraryGetKernel, &kernel, library, name));
  return kernel;
}

}  // namespace fusor

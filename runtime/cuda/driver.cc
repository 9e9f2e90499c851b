#include "runtime/cuda/driver.h"

#include <unistd.h>

#include "support/status.h"

namespace fusor {
namespace {

CudaDriver api;

absl::Status Load() {
  const absl::StatusOr<DynamicLibrary> opened =
      DynamicLibrary::Open("NVIDIA's driver", "libcuda.so.1");
  // The kernel's half of the driver tells a broken installation from none.
  if (!opened.ok() && access("/dev/nvidiactl", F_OK) != 0)
    return absl::NotFoundError(opened.status().message());
  ASSIGN_OR_RETURN(const DynamicLibrary library, opened);
  // First, since an old driver lacks some of the others.
  FUSOR_BIND_FUNCTION(cuDriverGetVersion)
  if (int version = 0; api.cuDriverGetVersion(&version) == CUDA_SUCCESS && version < 13000) {
    return absl::FailedPreconditionError(
        absl::StrCat("NVIDIA's driver is for CUDA ", version / 1000, ".", version % 1000 / 10,
                     ", and Fusor needs one for CUDA 13: release 580 or later"));
  }
  FUSOR_DRIVER_FUNCTIONS(FUSOR_BIND_FUNCTION)
  return CUDA_CALL(cuInit, 0);
}

}  // namespace

absl::Status LoadCudaDriver() {
  static const absl::Status kStatus = Load();
  return kStatus;
}

const CudaDriver& Cuda() { return api; }

absl::Status ToStatus(CUresult result, std::string_view call) {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  const char* meaning = nullptr;
  api.cuGetErrorName(result, &name);
  api.cuGetErrorString(result, &meaning);
  return {result == CUDA_ERROR_OUT_OF_MEMORY ? absl::StatusCode::kResourceExhausted
          : result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY
              ? absl::StatusCode::kNotFound
              : absl::StatusCode::kInternal,
          absl::StrCat(call, " failed: ", absl::NullSafeStringView(meaning), " (",
                       absl::NullSafeStringView(name), ")")};
}

}  // namespace fusor

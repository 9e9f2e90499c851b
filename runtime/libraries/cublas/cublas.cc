#include "runtime/libraries/cublas/cublas.h"

#include "runtime/libraries/cublas/matmul.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::StatusOr<CublasApi> LoadFunctions() {
  ASSIGN_OR_RETURN(const DynamicLibrary library,
                   DynamicLibrary::Open("cuBLASLt 13", "libcublasLt.so.13"));
  CublasApi api;
  FUSOR_CUBLAS_FUNCTIONS(FUSOR_BIND_FUNCTION)
  return api;
}

const LibraryRegistration kRegistration("cublas", {Cublas::Open, Cublas::Version});

}  // namespace

absl::StatusOr<std::unique_ptr<Library>> Cublas::Open(const DeviceDescription&) {
  auto cublas = std::make_unique<Cublas>();
  ASSIGN_OR_RETURN(cublas->api_, LoadFunctions());
  cublasLtHandle_t handle = nullptr;
  RETURN_IF_ERROR(CUBLAS_CALL(*cublas, cublasLtCreate, &handle));
  cublas->handle_.reset(handle, cublas->api_.cublasLtDestroy);
  return cublas;
}

absl::StatusOr<std::string> Cublas::Version() {
  ASSIGN_OR_RETURN(const CublasApi api, LoadFunctions());
  return absl::StrCat("cuBLASLt ", api.cublasLtGetVersion());
}

absl::StatusOr<std::vector<LibraryKernel>> Cublas::Find(std::string_view config,
                                                        KernelSearch search) {
  proto::CublasMatmul matmul;
  if (!matmul.ParseFromString(config)) return Internal("the call to cuBLASLt is damaged");
  return FindMatmulKernels(*this, matmul, search);
}

absl::Status Cublas::ToStatus(cublasStatus_t result, std::string_view call) const {
  if (result == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return {result == CUBLAS_STATUS_NOT_SUPPORTED ? absl::StatusCode::kUnimplemented
                                                : absl::StatusCode::kInternal,
          absl::StrCat(call, " failed: ", api_.cublasLtGetStatusString(result))};
}

}  // namespace fusor

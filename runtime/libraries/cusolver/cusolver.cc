#include "runtime/libraries/cusolver/cusolver.h"

#include "runtime/libraries/cusolver/routines.h"
#include "support/status.h"

namespace fusor {
namespace {

// `create` writes a handle, which `destroy` takes.
template <typename Handle>
absl::Status Create(auto create, auto destroy, std::shared_ptr<Handle>& owner) {
  Handle* handle = nullptr;
  RETURN_IF_ERROR(ToStatus(create(&handle), "making a handle"));
  owner.reset(handle, destroy);
  return absl::OkStatus();
}

class Cusolver : public Library {
 public:
  static absl::StatusOr<std::unique_ptr<Library>> Open(const DeviceDescription&) {
    ASSIGN_OR_RETURN(const CusolverApi api, Optional(CusolverApi::Load(proto::F32)));
    auto library = std::make_unique<Cusolver>();
    auto& [solver, options, rotations, symmetric_rotations, blas] = library->handles_;
    RETURN_IF_ERROR(Create(api.cusolverDnCreate, api.cusolverDnDestroy, solver));
    RETURN_IF_ERROR(Create(api.cusolverDnCreateParams, api.cusolverDnDestroyParams, options));
    RETURN_IF_ERROR(
        Create(api.cusolverDnCreateGesvdjInfo, api.cusolverDnDestroyGesvdjInfo, rotations));
    RETURN_IF_ERROR(
        Create(api.cusolverDnCreateSyevjInfo, api.cusolverDnDestroySyevjInfo, symmetric_rotations));
    RETURN_IF_ERROR(Create(api.cublasCreate, api.cublasDestroy, blas));
    return library;
  }

  static absl::StatusOr<std::string> Version() {
    ASSIGN_OR_RETURN(const CusolverApi api, Optional(CusolverApi::Load(proto::F32)));
    int version = 0;
    RETURN_IF_ERROR(ToStatus(api.cusolverGetVersion(&version), "cusolverGetVersion"));
    return absl::StrCat("cuSOLVER ", version);
  }

  absl::StatusOr<std::vector<LibraryKernel>> Find(std::string_view config, KernelSearch) override {
    proto::CusolverCall call;
    if (!call.ParseFromString(config)) return Internal("the call to cuSOLVER is damaged");
    ASSIGN_OR_RETURN(const CusolverApi api, CusolverApi::Load(call.type()));
    ASSIGN_OR_RETURN(LibraryKernel kernel, PrepareRoutine(api, handles_, call));
    return std::vector{std::move(kernel)};
  }

 private:
  CusolverHandles handles_;
};

const LibraryRegistration kRegistration("cusolver", {Cusolver::Open, Cusolver::Version});

}  // namespace

absl::StatusOr<CusolverApi> CusolverApi::Load(proto::PrimitiveType type) {
  const bool is_complex = type == proto::C64 || type == proto::C128;
  const char* letter = type == proto::F32   ? "S"
                       : type == proto::F64 ? "D"
                       : type == proto::C64 ? "C"
                                            : "Z";
  CusolverApi api;
  std::string_view prefix = "cusolverDn";
  const auto typed = [&](const char* real, const char* complex) {
    return absl::StrCat(prefix, letter, is_complex ? complex : real);
  };
#define FUSOR_BIND_TYPED(name, real, complex) \
  RETURN_IF_ERROR(library.Bind(typed(real, complex).c_str(), api.name));
  ASSIGN_OR_RETURN(DynamicLibrary library,
                   DynamicLibrary::Open("cuSOLVER 12", "libcusolver.so.12"));
  FUSOR_CUSOLVER_FUNCTIONS(FUSOR_BIND_FUNCTION)
  FUSOR_TYPED_SOLVERS(FUSOR_BIND_TYPED)
  prefix = "cublas";
  ASSIGN_OR_RETURN(library, DynamicLibrary::Open("cuBLAS 13", "libcublas.so.13"));
  FUSOR_BLAS_FUNCTIONS(FUSOR_BIND_FUNCTION)
  FUSOR_TYPED_BLAS(FUSOR_BIND_TYPED)
#undef FUSOR_BIND_TYPED
  return api;
}

absl::Status ToStatus(cusolverStatus_t result, std::string_view call) {
  if (result == CUSOLVER_STATUS_SUCCESS) return absl::OkStatus();
  return {result == CUSOLVER_STATUS_ALLOC_FAILED ? absl::StatusCode::kResourceExhausted
                                                 : absl::StatusCode::kInternal,
          absl::StrCat(call, " failed with cuSOLVER's code ", result)};
}

absl::Status ToStatus(cublasStatus_t result, std::string_view call) {
  if (result == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return {result == CUBLAS_STATUS_ALLOC_FAILED ? absl::StatusCode::kResourceExhausted
                                               : absl::StatusCode::kInternal,
          absl::StrCat(call, " failed with cuBLAS's code ", result)};
}

}  // namespace fusor

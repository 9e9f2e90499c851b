// cuFFT, loaded at run time.

#include <cufftXt.h>

#include "runtime/libraries/cufft/config.pb.h"
#include "runtime/libraries/library.h"
#include "support/arithmetic.h"
#include "support/dynamic_library.h"
#include "support/status.h"

namespace fusor {
namespace {

#define FUSOR_CUFFT_FUNCTIONS(X) \
  X(cufftCreate)                 \
  X(cufftDestroy)                \
  X(cufftGetVersion)             \
  X(cufftSetAutoAllocation)      \
  X(cufftSetStream)              \
  X(cufftSetWorkArea)            \
  X(cufftXtExec)                 \
  X(cufftXtMakePlanMany)

struct CufftApi {
  FUSOR_CUFFT_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
};

absl::StatusOr<CufftApi> LoadFunctions() {
  ASSIGN_OR_RETURN(const DynamicLibrary library,
                   DynamicLibrary::Open("cuFFT 12", "libcufft.so.12"));
  CufftApi api;
  FUSOR_CUFFT_FUNCTIONS(FUSOR_BIND_FUNCTION)
  return api;
}

absl::Status ToStatus(cufftResult result, std::string_view call) {
  if (result == CUFFT_SUCCESS) return absl::OkStatus();
  const bool is_refusal = result == CUFFT_INVALID_SIZE || result == CUFFT_NOT_SUPPORTED;
  return {result == CUFFT_ALLOC_FAILED ? absl::StatusCode::kResourceExhausted
          : is_refusal                 ? absl::StatusCode::kUnimplemented
                                       : absl::StatusCode::kInternal,
          absl::StrCat(call, " failed with code ", result)};
}

#define CUFFT_CALL(function, ...) ToStatus(api_.function(__VA_ARGS__), #function)

class Transform {
 public:
  Transform(const CufftApi& api, proto::CufftTransform config)
      : api_(api), config_(std::move(config)) {}
  Transform(const Transform&) = delete;
  Transform& operator=(const Transform&) = delete;
  ~Transform() {
    if (plan_) api_.cufftDestroy(*plan_);
  }

  // Returns its bytes of scratch.
  absl::StatusOr<int64_t> Plan() {
    using Config = proto::CufftTransform;
    cufftHandle plan = 0;
    RETURN_IF_ERROR(CUFFT_CALL(cufftCreate, &plan));
    plan_ = plan;
    RETURN_IF_ERROR(CUFFT_CALL(cufftSetAutoAllocation, plan, 0));
    const bool is_double = config_.part_type() == proto::F64;
    const cudaDataType real = is_double ? CUDA_R_64F : CUDA_R_32F;
    const cudaDataType complex = is_double ? CUDA_C_64F : CUDA_C_32F;
    std::vector<long long> lengths(config_.lengths().begin(), config_.lengths().end());
    size_t work_bytes = 0;
    RETURN_IF_ERROR(CUFFT_CALL(
        cufftXtMakePlanMany, plan, static_cast<int>(lengths.size()), lengths.data(), nullptr, 1, 0,
        config_.kind() == Config::FROM_REAL ? real : complex, nullptr, 1, 0,
        config_.kind() == Config::TO_REAL ? real : complex, config_.batch(), &work_bytes, complex));
    if (config_.kind() == Config::TO_REAL) {
      const int64_t rows = config_.batch() * Product(config_.lengths()) / lengths.back();
      spoilt_bytes_ = rows * (lengths.back() / 2 + 1) * (is_double ? 16 : 8);
    }
    return RoundUp(spoilt_bytes_, kBufferAlignment) + static_cast<int64_t>(work_bytes);
  }

  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers, void* scratch) {
    using Config = proto::CufftTransform;
    const bool is_inverse = config_.kind() == Config::INVERSE || config_.kind() == Config::TO_REAL;
    RETURN_IF_ERROR(stream.Copy(scratch, buffers[0], spoilt_bytes_));
    RETURN_IF_ERROR(
        CUFFT_CALL(cufftSetStream, *plan_, static_cast<cudaStream_t>(stream.native_handle())));
    if (scratch != nullptr)
      RETURN_IF_ERROR(
          CUFFT_CALL(cufftSetWorkArea, *plan_,
                     static_cast<char*>(scratch) + RoundUp(spoilt_bytes_, kBufferAlignment)));
    return CUFFT_CALL(cufftXtExec, *plan_, spoilt_bytes_ > 0 ? scratch : buffers[0], buffers[1],
                      is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
  }

 private:
  CufftApi api_;
  proto::CufftTransform config_;
  std::optional<cufftHandle> plan_;
  // A transform to real numbers overwrites its input, so it gets a copy.
  int64_t spoilt_bytes_ = 0;
};

class Cufft : public Library {
 public:
  explicit Cufft(const CufftApi& api) : api_(api) {}

  static absl::StatusOr<std::unique_ptr<Library>> Open(const DeviceDescription&) {
    ASSIGN_OR_RETURN(const CufftApi api, Optional(LoadFunctions()));
    return std::make_unique<Cufft>(api);
  }

  static absl::StatusOr<std::string> Version() {
    ASSIGN_OR_RETURN(const CufftApi api, Optional(LoadFunctions()));
    int version = 0;
    RETURN_IF_ERROR(ToStatus(api.cufftGetVersion(&version), "cufftGetVersion"));
    return absl::StrCat("cuFFT ", version);
  }

  // Making a plan takes milliseconds, and destroying one waits for the device. So plans are kept.
  absl::StatusOr<std::vector<LibraryKernel>> Find(std::string_view config, KernelSearch) override {
    if (const auto known = kernels_.find(config); known != kernels_.end())
      return std::vector{known->second};
    proto::CufftTransform parsed;
    if (!parsed.ParseFromString(config)) return Internal("the call to cuFFT is damaged");
    const auto transform = std::make_shared<Transform>(api_, std::move(parsed));
    ASSIGN_OR_RETURN(const int64_t scratch_bytes, transform->Plan());
    if (kernels_.size() == kMaxKeptPlans) kernels_.clear();
    return std::vector{kernels_[std::string(config)] = {
                           .scratch_bytes = scratch_bytes,
                           .enqueue = std::bind_front(&Transform::Enqueue, transform)}};
  }

 private:
  static constexpr size_t kMaxKeptPlans = 64;

  CufftApi api_;
  std::map<std::string, LibraryKernel, std::less<>> kernels_;
};

const LibraryRegistration kRegistration("cufft", {Cufft::Open, Cufft::Version});

}  // namespace
}  // namespace fusor

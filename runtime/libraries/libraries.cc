#include "runtime/libraries/libraries.h"

#include <map>
#include <mutex>

#include "runtime/cuda/cuda_device.h"
#include "runtime/libraries/cublas/matmul.h"
#include "runtime/libraries/cudnn/convolution.h"
#include "support/status.h"

namespace fusor {
namespace {

// Destroying a handle waits for the whole device, which spoils any capture in progress. So one that
// is dropped waits for its next user.
template <typename Library>
absl::StatusOr<std::shared_ptr<Library>> Lease() {
  static auto* const kIdle = new std::multimap<const void*, std::shared_ptr<Library>>;
  static auto* const kMutex = new std::mutex;
  const void* context = CurrentCudaContext();
  const std::lock_guard lock(*kMutex);
  std::shared_ptr<Library> library;
  if (auto idle = kIdle->extract(context)) {
    library = std::move(idle.mapped());
  } else {
    ASSIGN_OR_RETURN(library, Library::Create());
  }
  return std::shared_ptr<Library>(library.get(), [context, library](Library*) {
    const std::lock_guard returning(*kMutex);
    kIdle->emplace(context, library);
  });
}

template <typename Library>
absl::StatusOr<std::shared_ptr<Library>> OpenOnce(std::shared_ptr<Library>& library) {
  if (library == nullptr) {
    ASSIGN_OR_RETURN(library, Lease<Library>());
  }
  return library;
}

}  // namespace

std::string ProductKey(const proto::Thunk& thunk) {
  return absl::StrCat(thunk.kind_case(), " ", thunk.library_rank(), " ",
                      thunk.cublas_matmul().SerializeAsString(),
                      thunk.cudnn_convolution().SerializeAsString());
}

absl::StatusOr<std::string> LibraryVersionFor(const proto::Thunk& thunk) {
  return thunk.has_cublas_matmul() ? Cublas::Version() : Cudnn::Version();
}

absl::StatusOr<std::shared_ptr<Cudnn>> Libraries::OpenCudnn() { return OpenOnce(cudnn_); }

absl::StatusOr<std::vector<LibraryKernel>> Libraries::Find(const proto::Thunk& thunk, int most) {
  const KernelSearch search = {thunk.library_rank(), most};
  if (thunk.has_cublas_matmul()) {
    RETURN_IF_ERROR(OpenOnce(cublas_).status());
    return FindMatmulKernels(cublas_, thunk.cublas_matmul(), search);
  }
  RETURN_IF_ERROR(OpenCudnn().status());
  return FindConvolutionKernels(cudnn_, thunk.cudnn_convolution(), search);
}

}  // namespace fusor

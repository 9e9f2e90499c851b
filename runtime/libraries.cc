#include "runtime/libraries.h"

#include "runtime/cuda/cublas_matmul.h"
#include "runtime/cuda/cudnn_convolution.h"
#include "support/status.h"

namespace fusor {
namespace {

template <typename Library>
absl::StatusOr<std::shared_ptr<Library>> OpenOnce(std::shared_ptr<Library>& library) {
  if (library == nullptr) {
    ASSIGN_OR_RETURN(library, Library::Create());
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

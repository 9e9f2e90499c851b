#include "runtime/thunk_loader.h"

#include "runtime/control_flow.h"
#include "runtime/cuda/cublas_matmul.h"
#include "runtime/cuda/cudnn_batch_norm.h"
#include "runtime/cuda/cudnn_convolution.h"
#include "runtime/cuda/cudnn_windows.h"
#include "support/status.h"

namespace fusor {
namespace {

class KernelThunk : public Thunk {
 public:
  explicit KernelThunk(std::shared_ptr<LoadedKernel> kernel) : kernel_(std::move(kernel)) {}

  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) override {
    return kernel_->Launch(stream, buffers);
  }

 private:
  std::shared_ptr<LoadedKernel> kernel_;
};

class CopyThunk : public Thunk {
 public:
  explicit CopyThunk(int64_t bytes) : bytes_(bytes) {}

  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) override {
    return stream.Copy(buffers[1], buffers[0], bytes_);
  }

 private:
  int64_t bytes_;
};

template <typename Library>
absl::Status OpenOnce(std::shared_ptr<Library>& library) {
  if (library != nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(library, Library::Create());
  return absl::OkStatus();
}

class Loader {
 public:
  Loader(Device& device, FixedMemory memory, std::ostream* log)
      : device_(device), memory_(memory), log_(log) {}

  absl::StatusOr<ThunkSequence> Load(const proto::Executable& program) {
    for (const proto::Kernel& kernel : program.kernels()) {
      ASSIGN_OR_RETURN(kernels_.emplace_back(), At(kernel.name(), device_.Load(kernel)));
    }
    return LoadSequence(program.thunks());
  }

 private:
  absl::StatusOr<ThunkSequence> LoadSequence(
      const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks) {
    ThunkSequence sequence(memory_.constants, memory_.barriers);
    for (const proto::Thunk& description : thunks) {
      ASSIGN_OR_RETURN(std::unique_ptr<Thunk> thunk,
                       At(description.name(), LoadThunk(description)));
      sequence.Append(description, std::move(thunk));
    }
    return sequence;
  }

  absl::StatusOr<std::unique_ptr<Thunk>> LoadThunk(const proto::Thunk& thunk) {
    switch (thunk.kind_case()) {
      case proto::Thunk::kKernel:
        return std::make_unique<KernelThunk>(kernels_[thunk.kernel().kernel()]);
      case proto::Thunk::kCopy: return std::make_unique<CopyThunk>(thunk.outputs(0).size());
      case proto::Thunk::kCudnnBatchNorm:
        RETURN_IF_ERROR(OpenOnce(cudnn_));
        return MakeCudnnBatchNormThunk(device_, cudnn_, thunk.cudnn_batch_norm());
      case proto::Thunk::kCudnnConvolution:
        RETURN_IF_ERROR(OpenOnce(cudnn_));
        return MakeCudnnConvolutionThunk(device_, cudnn_, thunk.cudnn_convolution(),
                                         memory_.workspace, log_);
      case proto::Thunk::kCudnnPool:
        RETURN_IF_ERROR(OpenOnce(cudnn_));
        return MakeCudnnPoolThunk(cudnn_, thunk.cudnn_pool());
      case proto::Thunk::kCudnnLrn:
        RETURN_IF_ERROR(OpenOnce(cudnn_));
        return MakeCudnnLrnThunk(cudnn_, thunk.cudnn_lrn());
      case proto::Thunk::kCublasMatmul:
        RETURN_IF_ERROR(OpenOnce(cublas_));
        return MakeCublasMatmulThunk(cublas_, thunk.cublas_matmul(), memory_.workspace);
      case proto::Thunk::kLoop: {
        ASSIGN_OR_RETURN(ThunkSequence condition, LoadSequence(thunk.loop().condition()));
        ASSIGN_OR_RETURN(ThunkSequence body, LoadSequence(thunk.loop().body()));
        return MakeWhileThunk(thunk, std::move(condition), std::move(body));
      }
      case proto::Thunk::kConditional: {
        std::vector<ThunkSequence> branches;
        for (const proto::ConditionalThunk::Branch& branch : thunk.conditional().branches()) {
          ASSIGN_OR_RETURN(branches.emplace_back(), LoadSequence(branch.thunks()));
        }
        return MakeConditionalThunk(thunk, std::move(branches));
      }
      case proto::Thunk::KIND_NOT_SET: break;
    }
    return InvalidArgument("unknown kind of thunk");
  }

  Device& device_;
  FixedMemory memory_;
  std::ostream* log_;
  std::vector<std::shared_ptr<LoadedKernel>> kernels_;
  std::shared_ptr<Cudnn> cudnn_;
  std::shared_ptr<Cublas> cublas_;
};

}  // namespace

absl::StatusOr<ThunkSequence> LoadThunks(Device& device, const proto::Executable& program,
                                         FixedMemory memory, std::ostream* log) {
  return Loader(device, memory, log).Load(program);
}

}  // namespace fusor

#include "runtime/thunks/thunk_loader.h"

#include <cmath>

#include "runtime/thunks/callbacks.h"
#include "runtime/thunks/control_flow.h"
#include "support/status.h"

namespace fusor {
namespace {

class KernelThunk : public Thunk {
 public:
  KernelThunk(std::shared_ptr<LoadedKernel> kernel, bool starts_early)
      : kernel_(std::move(kernel)), starts_early_(starts_early) {}

  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) override {
    return kernel_->Launch(stream, buffers, starts_early_);
  }
  int registers() const override { return kernel_->registers(); }

 private:
  std::shared_ptr<LoadedKernel> kernel_;
  bool starts_early_;
};

class CopyThunk : public Thunk {
 public:
  explicit CopyThunk(int64_t bytes) : bytes_(bytes) {}

  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) override {
    if (buffers[0] == buffers[1]) return absl::OkStatus();  // A donated argument.
    return stream.Copy(buffers[1], buffers[0], bytes_);
  }

 private:
  int64_t bytes_;
};

class LibraryThunk : public Thunk {
 public:
  LibraryThunk(LibraryKernel kernel, Workspace& workspace)
      : kernel_(std::move(kernel)), workspace_(workspace) {
    workspace.bytes = std::max(workspace.bytes, kernel_.scratch_bytes);
  }

  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) override {
    return kernel_.enqueue(stream, buffers, workspace_.memory);
  }
  double recorded_launches() const override { return kernel_.needs_host ? INFINITY : 1; }

 private:
  LibraryKernel kernel_;
  Workspace& workspace_;
};

class Loader {
 public:
  Loader(Device& device, RunContext& context, Libraries& libraries)
      : device_(device), context_(context), libraries_(libraries) {}

  absl::StatusOr<ThunkSequence> Load(const proto::Executable& program) {
    for (const proto::Kernel& kernel : program.kernels()) {
      ASSIGN_OR_RETURN(kernels_.emplace_back(), At(kernel.name(), device_.Load(kernel)));
    }
    return LoadSequence(program.thunks());
  }

 private:
  absl::StatusOr<ThunkSequence> LoadSequence(
      const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks) {
    ThunkSequence sequence(context_);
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
        return std::make_unique<KernelThunk>(kernels_[thunk.kernel().kernel()],
                                             thunk.kernel().starts_early());
      case proto::Thunk::kCopy: return std::make_unique<CopyThunk>(thunk.outputs(0).size());
      case proto::Thunk::kLibrary: {
        ASSIGN_OR_RETURN(const auto kernels, libraries_.Find(thunk.library(), 1));
        return std::make_unique<LibraryThunk>(kernels[0], context_.workspaces[thunk.stream()]);
      }
      case proto::Thunk::kLoop: {
        ASSIGN_OR_RETURN(ThunkSequence condition, LoadSequence(thunk.loop().condition()));
        ASSIGN_OR_RETURN(ThunkSequence body, LoadSequence(thunk.loop().body()));
        return MakeWhileThunk(thunk, std::move(condition), std::move(body));
      }
      case proto::Thunk::kConditional: {
        std::vector<ThunkSequence> branches;
        for (const proto::ConditionalThunk::Branch& branch : thunk.conditional().branches()) {
          ASSIGN_OR_RETURN(branches.emplace_back(context_), LoadSequence(branch.thunks()));
        }
        return MakeConditionalThunk(thunk, std::move(branches));
      }
      case proto::Thunk::kCallback: return MakeCallbackThunk(thunk);
      case proto::Thunk::KIND_NOT_SET: break;
    }
    return InvalidArgument("unknown kind of thunk");
  }

  Device& device_;
  RunContext& context_;
  Libraries& libraries_;
  std::vector<std::shared_ptr<LoadedKernel>> kernels_;
};

}  // namespace

absl::StatusOr<ThunkSequence> LoadThunks(Device& device, const proto::Executable& program,
                                         RunContext& context, Libraries& libraries) {
  return Loader(device, context, libraries).Load(program);
}

}  // namespace fusor

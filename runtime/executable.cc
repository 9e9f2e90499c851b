#include "runtime/executable.h"

#include "ir/shape_proto.h"
#include "runtime/cuda/cudnn_batch_norm.h"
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

absl::Status CheckArrays(std::string_view what, absl::Span<void* const> arrays, size_t expected) {
  if (arrays.size() != expected) {
    return InvalidArgument("the executable has ", expected, " ", what, "s; got ", arrays.size());
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (reinterpret_cast<uintptr_t>(arrays[i]) % 16 != 0) {
      return InvalidArgument(what, " ", i, " is not aligned to 16 bytes");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DeviceArrays> DeviceArrays::Allocate(Device& device,
                                                    absl::Span<const Shape> shapes) {
  DeviceArrays arrays;
  for (const Shape& shape : shapes) {
    ASSIGN_OR_RETURN(arrays.buffers.emplace_back(), device.Allocate(shape.bytes()));
    arrays.addresses.push_back(arrays.buffers.back().get());
  }
  return arrays;
}

absl::StatusOr<Executable> Executable::Load(Device& device, const proto::Executable& program) {
  if (program.arch() != device.description().arch) {
    return InvalidArgument("the executable was compiled for ", program.arch(),
                           ", but the device is ", device.description().arch);
  }
  Executable executable(device);
  for (const proto::ShapeProto& shape : program.arguments()) {
    ASSIGN_OR_RETURN(executable.argument_shapes_.emplace_back(), FromProto(shape));
  }
  for (const proto::ShapeProto& shape : program.results()) {
    ASSIGN_OR_RETURN(executable.result_shapes_.emplace_back(), FromProto(shape));
  }
  RETURN_IF_ERROR(executable.AllocateOwnMemory(program));
  RETURN_IF_ERROR(executable.LoadThunks(program));
  return executable;
}

absl::Status Executable::AllocateOwnMemory(const proto::Executable& program) {
  const std::string& constants = program.constants();
  ASSIGN_OR_RETURN(constants_, device_->Allocate(std::ssize(constants)));
  ASSIGN_OR_RETURN(arena_, device_->Allocate(program.arena_bytes()));
  ASSIGN_OR_RETURN(barriers_, device_->Allocate(program.barrier_bytes()));
  ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, device_->CreateStream());
  RETURN_IF_ERROR(stream->Copy(constants_.get(), constants.data(), std::ssize(constants)));
  RETURN_IF_ERROR(stream->Zero(barriers_.get(), program.barrier_bytes()));
  return stream->Synchronize();
}

absl::Status Executable::LoadThunks(const proto::Executable& program) {
  std::vector<std::shared_ptr<LoadedKernel>> kernels;
  for (const proto::Kernel& kernel : program.kernels()) {
    ASSIGN_OR_RETURN(kernels.emplace_back(), At(kernel.name(), device_->Load(kernel)));
  }
  std::shared_ptr<Cudnn> cudnn;
  for (const proto::Thunk& thunk : program.thunks()) {
    Step& step = steps_.emplace_back(Step{.name = thunk.name()});
    for (const auto* slices : {&thunk.inputs(), &thunk.outputs(), &thunk.scratch()}) {
      step.slices.insert(step.slices.end(), slices->begin(), slices->end());
    }
    step.addresses.resize(step.slices.size());
    switch (thunk.kind_case()) {
      case proto::Thunk::kKernel:
        step.thunk = std::make_unique<KernelThunk>(kernels[thunk.kernel().kernel()]);
        break;
      case proto::Thunk::kCopy:
        step.thunk = std::make_unique<CopyThunk>(thunk.outputs(0).size());
        break;
      case proto::Thunk::kCudnnBatchNorm: {
        if (cudnn == nullptr) {
          ASSIGN_OR_RETURN(cudnn, Cudnn::Create());
        }
        ASSIGN_OR_RETURN(step.thunk, At(step.name, MakeCudnnBatchNormThunk(
                                                       *device_, cudnn, thunk.cudnn_batch_norm())));
        break;
      }
      case proto::Thunk::KIND_NOT_SET: return InvalidArgument(step.name, ": unknown kind of thunk");
    }
  }
  return absl::OkStatus();
}

absl::Status Executable::Enqueue(Stream& stream, absl::Span<void* const> arguments,
                                 absl::Span<void* const> results) {
  RETURN_IF_ERROR(CheckArrays("argument", arguments, argument_shapes_.size()));
  RETURN_IF_ERROR(CheckArrays("result", results, result_shapes_.size()));
  const auto base_of = [&](const proto::BufferSlice& slice) -> void* {
    switch (slice.space()) {
      case proto::BufferSlice::ARGUMENT: return arguments[slice.index()];
      case proto::BufferSlice::RESULT: return results[slice.index()];
      case proto::BufferSlice::CONSTANTS: return constants_.get();
      case proto::BufferSlice::BARRIERS: return barriers_.get();
      default: return arena_.get();
    }
  };
  for (Step& step : steps_) {
    for (size_t i = 0; i < step.slices.size(); ++i) {
      step.addresses[i] = static_cast<char*>(base_of(step.slices[i])) + step.slices[i].offset();
    }
    RETURN_IF_ERROR(At(step.name, step.thunk->Enqueue(stream, step.addresses)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Literal>> Executable::Run(absl::Span<const Literal> arguments) {
  std::vector<Shape> given;
  for (const Literal& argument : arguments) given.push_back(argument.shape());
  if (given != argument_shapes_) {
    return InvalidArgument("the executable takes ", Shape::Tuple(argument_shapes_), "; got ",
                           Shape::Tuple(given));
  }
  ASSIGN_OR_RETURN(const DeviceArrays inputs, DeviceArrays::Allocate(*device_, argument_shapes_));
  ASSIGN_OR_RETURN(const DeviceArrays outputs, DeviceArrays::Allocate(*device_, result_shapes_));
  std::vector<Literal> results(result_shapes_.begin(), result_shapes_.end());
  // Declared last: its destructor waits, so the memory above outlives the work on any path.
  ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, device_->CreateStream());
  for (size_t i = 0; i < arguments.size(); ++i) {
    RETURN_IF_ERROR(
        stream->Copy(inputs.addresses[i], arguments[i].bytes().data(), given[i].bytes()));
  }
  RETURN_IF_ERROR(Enqueue(*stream, inputs.addresses, outputs.addresses));
  for (size_t i = 0; i < results.size(); ++i) {
    RETURN_IF_ERROR(
        stream->Copy(results[i].data(), outputs.addresses[i], result_shapes_[i].bytes()));
  }
  RETURN_IF_ERROR(stream->Synchronize());
  return results;
}

}  // namespace fusor

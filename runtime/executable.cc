#include "runtime/executable.h"

#include "ir/shape_proto.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::Status CheckArrays(std::string_view what, absl::Span<void* const> arrays, size_t expected) {
  if (arrays.size() != expected) {
    return InvalidArgument("the executable has ", expected, " ", what, "s; got ", arrays.size());
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (reinterpret_cast<uintptr_t>(arrays[i]) % kArrayAlignment != 0) {
      return InvalidArgument(what, " ", i, " is not aligned to ", kArrayAlignment, " bytes");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Executable> Executable::Load(Device& device, const proto::Executable& program,
                                            std::ostream* log, Arena arena) {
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
  executable.donations_.assign(program.donations().begin(), program.donations().end());
  RETURN_IF_ERROR(executable.AllocateOwnMemory(program));
  Loaded& loaded = *executable.loaded_;
  if (arena == Arena::kOwn) {
    ASSIGN_OR_RETURN(loaded.arena, executable.Allocate(program.arena_bytes()));
  }
  ASSIGN_OR_RETURN(loaded.thunks, LoadThunks(device, program, loaded.memory, log));
  for (auto& [stream, workspace] : loaded.memory.workspaces) {
    ASSIGN_OR_RETURN(workspace.memory, executable.Allocate(workspace.bytes));
  }
  return executable;
}

absl::StatusOr<DeviceBuffer> Executable::Allocate(int64_t bytes) {
  own_bytes_ += bytes;
  return device_->Allocate(bytes);
}

absl::Status Executable::AllocateOwnMemory(const proto::Executable& program) {
  const std::string& constants = program.constants();
  FixedMemory& memory = loaded_->memory;
  ASSIGN_OR_RETURN(memory.constants, Allocate(std::ssize(constants)));
  ASSIGN_OR_RETURN(memory.barriers, Allocate(program.barrier_bytes()));
  ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, device_->CreateStream());
  RETURN_IF_ERROR(stream->Copy(memory.constants.get(), constants.data(), std::ssize(constants)));
  RETURN_IF_ERROR(stream->Zero(memory.barriers.get(), program.barrier_bytes()));
  return stream->Synchronize();
}

absl::Status Executable::Enqueue(Stream& stream, absl::Span<void* const> arguments,
                                 absl::Span<void* const> results, void* arena) {
  RETURN_IF_ERROR(CheckArrays("argument", arguments, argument_shapes_.size()));
  RETURN_IF_ERROR(CheckArrays("result", results, result_shapes_.size()));
  if (arena == nullptr) arena = loaded_->arena.get();
  return loaded_->replayer.Enqueue(stream, {arguments, results, arena});
}

absl::StatusOr<std::vector<double>> Executable::TimeThunks(Stream& stream,
                                                           absl::Span<void* const> arguments,
                                                           absl::Span<void* const> results) {
  return loaded_->thunks.Time(stream, {arguments, results, loaded_->arena.get()});
}

absl::StatusOr<std::vector<Literal>> Executable::Run(absl::Span<const Literal> arguments) {
  std::vector<Shape> given;
  for (const Literal& argument : arguments) given.push_back(argument.shape());
  if (given != argument_shapes_) {
    return InvalidArgument("the executable takes ", Shape::Tuple(argument_shapes_), "; got ",
                           Shape::Tuple(given));
  }
  ASSIGN_OR_RETURN(const DeviceArrays inputs, DeviceArrays::Allocate(*device_, argument_shapes_));
  std::vector<Shape> undonated = result_shapes_;
  for (const auto& donation : donations_) undonated[donation.result()] = {Type::kU8, {0}};
  ASSIGN_OR_RETURN(DeviceArrays outputs, DeviceArrays::Allocate(*device_, undonated));
  for (const auto& donation : donations_)
    outputs.addresses[donation.result()] = inputs.addresses[donation.argument()];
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

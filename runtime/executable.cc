#include "runtime/executable.h"

#include <cmath>

#include "ir/serialization/shape_proto.h"
#include "support/arithmetic.h"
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

absl::StatusOr<DeviceBuffer> Upload(Device& device, std::string_view bytes) {
  ASSIGN_OR_RETURN(DeviceBuffer buffer, device.Allocate(std::ssize(bytes)));
  if (bytes.empty()) return buffer;
  ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, device.CreateStream());
  RETURN_IF_ERROR(stream->Copy(buffer.get(), bytes.data(), std::ssize(bytes)));
  RETURN_IF_ERROR(stream->Synchronize());
  return buffer;
}

}  // namespace

absl::StatusOr<Executable> Executable::Load(Device& device, const proto::Executable& program,
                                            Scratch scratch, Libraries* libraries) {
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
  Loaded& loaded = *executable.loaded_;
  ASSIGN_OR_RETURN(loaded.constants, Upload(device, program.constants()));
  loaded.context.constants = loaded.constants.get();
  Libraries own(device.description());
  ASSIGN_OR_RETURN(ThunkSequence thunks, LoadThunks(device, program, loaded.context,
                                                    libraries != nullptr ? *libraries : own));

  loaded.whole.emplace(std::move(thunks));
  executable.parts_ = Parts::Of(program, device.description().l2_bytes);
  executable.barrier_bytes_ = program.barrier_bytes();
  executable.scratch_bytes_ = executable.arena_bytes_ =
      RoundUp(program.arena_bytes(), kBufferAlignment);
  for (const auto& [stream, workspace] : loaded.context.workspaces)
    executable.scratch_bytes_ += RoundUp(workspace.bytes, kBufferAlignment);
  executable.own_bytes_ = std::ssize(program.constants()) + program.barrier_bytes();
  ASSIGN_OR_RETURN(executable.state_, executable.NewState());
  if (scratch == Scratch::kOwn) {
    RETURN_IF_ERROR(executable.Bind(*executable.state_, nullptr).status());
    executable.own_bytes_ += executable.scratch_bytes_;
  }
  return executable;
}

absl::StatusOr<std::shared_ptr<Executable::RunState>> Executable::NewState() const {
  auto state = std::make_shared<RunState>(loaded_);
  ASSIGN_OR_RETURN(state->barriers, Upload(*device_, std::string(barrier_bytes_, '\0')));
  while (std::ssize(state->side_streams) < thunks().side_streams()) {
    ASSIGN_OR_RETURN(state->side_streams.emplace_back(), device_->CreateStream());
  }
  return state;
}

absl::StatusOr<std::shared_ptr<Executable::RunState>> Executable::StateForCapture(
    Stream& stream, uint64_t capture) {
  std::erase_if(captured_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<RunState>& known = captured_[{capture, stream.native_handle()}];
  if (std::shared_ptr<RunState> state = known.lock()) return state;
  ASSIGN_OR_RETURN(std::shared_ptr<RunState> state, NewState());
  RETURN_IF_ERROR(stream.HoldForCapture(state));
  known = state;
  return state;
}

absl::StatusOr<void*> Executable::Bind(RunState& state, void* scratch) {
  if (scratch == nullptr && state.scratch == nullptr) {
    ASSIGN_OR_RETURN(state.scratch, device_->Allocate(scratch_bytes_));
  }
  if (scratch == nullptr) scratch = state.scratch.get();
  RunContext& context = loaded_->context;
  context.barriers = state.barriers.get();
  context.side_streams = state.side_streams;
  char* next = static_cast<char*>(scratch) + arena_bytes_;
  for (auto& [stream, workspace] : context.workspaces)
    workspace.memory = std::exchange(next, next + RoundUp(workspace.bytes, kBufferAlignment));
  return scratch;
}

Replayer& Executable::ReplayerOf(std::optional<size_t> part) {
  if (!part) return *loaded_->whole;
  for (size_t next = loaded_->parts.size(); next <= *part; ++next)
    loaded_->parts.emplace_back(thunks().Stretch(parts_.bounds[next], parts_.bounds[next + 1]));
  return loaded_->parts[*part];
}

absl::Status Executable::Enqueue(Stream& stream, absl::Span<void* const> arguments,
                                 absl::Span<void* const> results, void* scratch,
                                 std::optional<size_t> part) {
  RETURN_IF_ERROR(CheckArrays("argument", arguments, argument_shapes_.size()));
  RETURN_IF_ERROR(CheckArrays("result", results, result_shapes_.size()));
  Replayer& replayer = ReplayerOf(part);
  if (const std::optional<uint64_t> capture = stream.CaptureId()) {
    if (std::isinf(thunks().recorded_launches()))
      return InvalidArgument(
          "this executable cannot be captured, because a callback or a factorization in it needs "
          "the host");
    ASSIGN_OR_RETURN(const std::shared_ptr<RunState> state, StateForCapture(stream, *capture));
    ASSIGN_OR_RETURN(void* arena, Bind(*state, scratch));
    return replayer.thunks().Enqueue(stream, {arguments, results, arena});
  }
  ASSIGN_OR_RETURN(void* arena, Bind(*state_, scratch));
  return replayer.Enqueue(stream, {arguments, results, arena});
}

absl::StatusOr<std::unique_ptr<Recording>> Executable::Record(Stream& stream,
                                                              absl::Span<void* const> arguments,
                                                              absl::Span<void* const> results,
                                                              int runs) {
  if (std::isinf(thunks().recorded_launches())) return nullptr;
  ASSIGN_OR_RETURN(void* arena, Bind(*state_, nullptr));
  return stream.Capture([=, &thunks = loaded_->whole->thunks()](Stream& recorder) {
    for (int i = 0; i < runs; ++i)
      RETURN_IF_ERROR(thunks.Enqueue(recorder, {arguments, results, arena}));
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<double>> Executable::TimeThunks(Stream& stream,
                                                           absl::Span<void* const> arguments,
                                                           absl::Span<void* const> results,
                                                           void* scratch) {
  RETURN_IF_ERROR(CheckArrays("argument", arguments, argument_shapes_.size()));
  RETURN_IF_ERROR(CheckArrays("result", results, result_shapes_.size()));
  ASSIGN_OR_RETURN(void* arena, Bind(*state_, scratch));
  return loaded_->whole->thunks().Time(stream, {arguments, results, arena});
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

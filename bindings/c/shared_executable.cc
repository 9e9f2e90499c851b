#include "bindings/c/shared_executable.h"

#include "compiler/cache/stored_executable.h"
#include "support/status.h"

namespace fusor {

SharedExecutable::SharedExecutable(Executable loaded, const proto::Executable& program,
                                   proto::StoredExecutable stored)
    : loaded_(std::move(loaded)),
      arena_bytes_(program.arena_bytes()),
      writes_own_memory_(program.barrier_bytes() > 0 ||
                         std::ranges::any_of(program.thunks(),
                                             [](const proto::Thunk& thunk) {
                                               return !thunk.has_kernel() && !thunk.has_copy();
                                             })),
      stored_(std::move(stored)) {}

SharedExecutable::~SharedExecutable() { loaded_.device().Synchronize().IgnoreError(); }

absl::Status SharedExecutable::Enqueue(Stream& stream, absl::Span<void* const> arguments,
                                       absl::Span<void* const> results, void* arena) {
  const std::lock_guard lock(mutex_);
  const bool uses_own_arena = arena == nullptr && arena_bytes_ > 0;
  if (uses_own_arena && own_arena_ == nullptr) {
    ASSIGN_OR_RETURN(own_arena_, loaded_.device().Allocate(arena_bytes_));
  }
  if (uses_own_arena) arena = own_arena_.get();
  // A capture runs nothing now, and cannot wait for what is outside it.
  const bool takes_turns = (uses_own_arena || writes_own_memory_) && !stream.IsCapturing();
  if (!takes_turns) return loaded_.Enqueue(stream, arguments, results, arena);

  RETURN_IF_ERROR(AwaitTurn(stream));
  absl::Status status = loaded_.Enqueue(stream, arguments, results, arena);
  status.Update(stream.RecordAgain(*last_run_));
  return status;
}

absl::Status SharedExecutable::AwaitTurn(Stream& stream) {
  ASSIGN_OR_RETURN(const uint64_t id, stream.Id());
  if (last_run_ == nullptr) {
    ASSIGN_OR_RETURN(last_run_, stream.RecordUntimed());
  } else if (id != last_stream_) {
    RETURN_IF_ERROR(stream.WaitFor(*last_run_));
  }
  last_stream_ = id;
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> SharedExecutable::Serialize() {
  const std::lock_guard lock(mutex_);
  if (packed_.empty()) {
    ASSIGN_OR_RETURN(packed_, Pack(stored_));
    stored_ = {};
  }
  return packed_;
}

}  // namespace fusor

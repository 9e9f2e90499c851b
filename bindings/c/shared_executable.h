#pragma once

#include <mutex>

#include "compiler/jit.h"
#include "proto/stored.pb.h"
#include "runtime/executable.h"

namespace fusor {

// An executable that any thread may run on any stream. The device must be current.
class SharedExecutable {
 public:
  // `stored` holds `program` and its module.
  SharedExecutable(Executable loaded, const proto::Executable& program,
                   proto::StoredExecutable stored);
  // Waits for the device.
  ~SharedExecutable();

  const Executable& loaded() const { return loaded_; }
  int64_t arena_bytes() const { return arena_bytes_; }

  // Without an `arena` it allocates one the first time, and keeps it.
  absl::Status Enqueue(Stream& stream, absl::Span<void* const> arguments,
                       absl::Span<void* const> results, void* arena);
  absl::StatusOr<std::string_view> Serialize();

 private:
  absl::Status AwaitTurn(Stream& stream);

  std::mutex mutex_;
  Executable loaded_;
  int64_t arena_bytes_;
  // Whether a run writes memory that the executable holds, apart from `own_arena_`.
  bool writes_own_memory_;
  DeviceBuffer own_arena_;
  // The end of the last run that wrote such memory, and the id of its stream.
  std::unique_ptr<Event> last_run_;
  uint64_t last_stream_ = 0;
  // One of these is empty.
  proto::StoredExecutable stored_;
  std::string packed_;
};

}  // namespace fusor

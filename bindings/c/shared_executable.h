#pragma once

#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "compiler/jit.h"
#include "proto/stored.pb.h"
#include "runtime/executable.h"

namespace fusor {

// An executable that any thread may run on any stream. The device must be current.
class SharedExecutable {
 public:
  SharedExecutable(Executable loaded, proto::StoredExecutable stored)
      : loaded_(std::move(loaded)), stored_(std::move(stored)) {}
  // Waits for its own runs. A wait for the whole device would spoil any capture in progress.
  ~SharedExecutable();

  const Executable& loaded() const { return loaded_; }

  // `work` enqueues a run with that scratch. Without any, the executable allocates some the first
  // time and keeps it.
  absl::Status Run(Stream& stream, const void* scratch,
                   absl::FunctionRef<absl::Status(Executable&)> work);
  absl::StatusOr<std::string_view> Serialize();
  absl::StatusOr<std::string_view> SerializeModule();

 private:
  std::recursive_mutex mutex_;
  bool is_running_ = false;
  Executable loaded_;
  // The end of the last run on each stream, by the stream's id.
  absl::flat_hash_map<uint64_t, std::unique_ptr<Event>> last_runs_;
  // One of these is empty.
  proto::StoredExecutable stored_;
  std::string packed_;
  // Empty until it is asked for.
  std::string module_;
};

}  // namespace fusor

// What the runtime needs of a device. CUDA and the host implement it.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "proto/executable.pb.h"
#include "runtime/device_description.h"

namespace fusor {

// Device memory, aligned to 256 bytes. It must outlive the work that uses it, and not its device.
using DeviceBuffer = std::unique_ptr<char, std::function<void(char*)>>;
inline constexpr int64_t kBufferAlignment = 256;
// What an executable asks of its arguments and results.
inline constexpr int64_t kArrayAlignment = 16;

// A point in a stream's work.
class Event {
 public:
  virtual ~Event() = default;
  virtual absl::Status Synchronize() const = 0;
  // Blocks until this event has happened. `start` came earlier, on the same device.
  virtual absl::StatusOr<double> MicrosecondsSince(const Event& start) const = 0;
};

class Stream;

// Work that was recorded once, and costs the host one launch each time that it runs.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual absl::Status Replay(Stream& stream) = 0;
  // Replaces the pieces that `work` enqueues anew, for later replays. False if they differ in more
  // than their addresses, and then the recording must be dropped.
  virtual absl::StatusOr<bool> Patch(absl::FunctionRef<absl::Status(Stream&)> work) = 0;
};

// A queue of work that runs in order. Calls return once the work is enqueued.
class Stream {
 public:
  // Waits for the work that is left.
  virtual ~Stream() = default;

  // Either side may be host or device memory.
  virtual absl::Status Copy(void* target, const void* source, int64_t bytes) = 0;
  virtual absl::Status Zero(void* target, int64_t bytes) = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> Record() = 0;
  // A cheaper event, which can be waited for but has no time.
  virtual absl::StatusOr<std::unique_ptr<Event>> RecordUntimed() { return Record(); }
  // Cheaper still: moves an untimed event to here. Earlier waits for it are not moved.
  virtual absl::Status RecordAgain(Event& event) = 0;
  // Later work waits for an event of any stream of this device.
  virtual absl::Status WaitFor(const Event& event) = 0;
  virtual absl::Status Synchronize() = 0;
  // Control flow, by a value in device memory. A stream that is being recorded leaves it to the
  // device; on any other, the host waits for the value.
  // Runs `body` for as long as a pred holds.
  virtual absl::Status While(const void* pred, absl::FunctionRef<absl::Status(Stream&)> body);
  // True takes the first branch, and an s32 out of range the last.
  virtual absl::Status Switch(const void* index, bool is_pred, int branches,
                              absl::FunctionRef<absl::Status(Stream&, int)> branch);

  // Records what `work` enqueues, without running it. The work must not wait for the device. Null
  // if the device cannot record now.
  virtual absl::StatusOr<std::unique_ptr<Recording>> Capture(
      std::function<absl::Status(Stream&)> work) = 0;
  // Tells a recorder that its work since the last piece is the piece of this number.
  virtual absl::Status EndPiece(int /*number*/) { return absl::OkStatus(); }
  // The stream for work beside this one's, numbered from 0. Only a recorder has its own.
  virtual absl::StatusOr<Stream*> SideStream(int /*number*/, Stream& usual) { return &usual; }
  // While this stream's work is being recorded, no recording can be replayed on it.
  bool IsCapturing() const { return CaptureId().has_value(); }
  virtual std::optional<uint64_t> CaptureId() const { return std::nullopt; }
  // Makes the recording in progress hold `resource` for as long as it can be replayed.
  virtual absl::Status HoldForCapture(const std::shared_ptr<void>& /*resource*/) {
    return absl::OkStatus();
  }
  // The CUstream, or null on the host.
  virtual void* native_handle() const = 0;
  // Unlike a handle, it is never reused, and tells two threads' default streams apart.
  virtual absl::StatusOr<uint64_t> Id() const = 0;
};

// The device's time for what `work` enqueues on the stream, over several repeats. It waits for
// them.
absl::StatusOr<double> MeanMicroseconds(Stream& stream, int repeats,
                                        absl::FunctionRef<absl::Status()> work);

class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
  // With `starts_early`, the launch overlaps the stream's earlier work, which the kernel waits for.
  virtual absl::Status Launch(Stream& stream, absl::Span<void* const> arguments,
                              bool starts_early) = 0;
  // Of each thread; 0 on the host.
  virtual int registers() const { return 0; }
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceDescription& description() const = 0;
  virtual absl::StatusOr<DeviceBuffer> Allocate(int64_t bytes) = 0;
  // Some of what buffers leave is kept for later ones. This lets the rest of the process have it.
  virtual absl::Status ReleaseUnusedMemory() { return absl::OkStatus(); }
  // Host memory that kernels can use too.
  virtual absl::StatusOr<void*> AllocatePinned(int64_t bytes) = 0;
  virtual absl::Status FreePinned(void* memory) = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateStream() = 0;
  virtual absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(const proto::Kernel& kernel) = 0;

  // For a process that has a framework in it, or several threads or devices.

  // Makes this the thread's current device during `work`, and then puts the caller's back. What
  // `work` allocates, loads or frees does not spoil a capture of the caller's.
  virtual absl::Status Enter(absl::FunctionRef<absl::Status()> work) = 0;
  // A stream that someone else owns, by its native handle.
  virtual std::unique_ptr<Stream> Borrow(void* handle) = 0;
  // Memory for the stream's later work, which costs no wait. The pool keeps what is freed.
  virtual absl::StatusOr<void*> AllocateInOrder(Stream& stream, int64_t bytes) = 0;
  virtual absl::Status FreeInOrder(Stream& stream, void* memory) = 0;
};

}  // namespace fusor

#pragma once

#include <memory>
#include <vector>

#include "runtime/device_arrays.h"
#include "runtime/thunks/parts.h"
#include "runtime/thunks/replayer.h"
#include "runtime/thunks/thunk_loader.h"

namespace fusor {

// A compiled module, loaded on a device. It has memory of its own, so its runs must not overlap.
// A run that the caller captures in a graph is free of that: the graph gets memory to itself, and
// keeps the executable's code alive.
class Executable {
 public:
  // With kOnDemand, it allocates none until a run brings none.
  enum class Scratch : uint8_t { kOwn, kOnDemand };

  // It shares the handles and kernels of `libraries`, if not null, and so their one thread.
  static absl::StatusOr<Executable> Load(Device& device, const proto::Executable& program,
                                         Scratch scratch = Scratch::kOwn,
                                         Libraries* libraries = nullptr);

  Device& device() const { return *device_; }
  const std::vector<Shape>& argument_shapes() const { return argument_shapes_; }
  const std::vector<Shape>& result_shapes() const { return result_shapes_; }
  const std::vector<proto::DonatedArgument>& donations() const { return donations_; }
  const ThunkSequence& thunks() const { return loaded_->whole->thunks(); }
  const Parts& parts() const { return parts_; }
  // Kernels, copies and library calls in the last run.
  int64_t launches() const { return thunks().launches(); }
  bool is_worth_recording() const { return loaded_->whole->is_worth_recording(); }
  // The device memory that it holds, which leaves out its arguments and results.
  int64_t own_bytes() const { return own_bytes_; }
  // The arena, and then the libraries' workspaces.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  // Whether a run with that scratch writes memory that the executable holds.
  bool WritesOwnMemory(const void* scratch) const {
    return barrier_bytes_ > 0 || (scratch == nullptr && scratch_bytes_ > 0);
  }

  // Enqueues one run, or one of its parts. It waits only for a callback, or where control flow that
  // is not recorded needs a value. The arrays are in device memory, aligned to 16 bytes. No result
  // overlaps another array, except that it may be the argument that is donated to it.
  absl::Status Enqueue(Stream& stream, absl::Span<void* const> arguments,
                       absl::Span<void* const> results, void* scratch = nullptr,
                       std::optional<size_t> part = std::nullopt);
  // Records several runs in its own memory. It and the arrays must outlive the recording.
  absl::StatusOr<std::unique_ptr<Recording>> Record(Stream& stream,
                                                    absl::Span<void* const> arguments,
                                                    absl::Span<void* const> results, int runs);
  // Runs once with no two thunks at a time, and returns the microseconds that each took.
  absl::StatusOr<std::vector<double>> TimeThunks(Stream& stream, absl::Span<void* const> arguments,
                                                 absl::Span<void* const> results,
                                                 void* scratch = nullptr);

  // Copies the arguments in, runs, waits, and copies the results out.
  absl::StatusOr<std::vector<Literal>> Run(absl::Span<const Literal> arguments);

 private:
  // These refer to one another, so they stay put when the executable moves.
  struct Loaded {
    DeviceBuffer constants;
    RunContext context;
    std::optional<Replayer> whole;
    // Empty until one is asked for.
    std::deque<Replayer> parts;
  };

  // What runs cannot share, unless one ends before the next starts.
  struct RunState {
    // A graph holds only the state.
    std::shared_ptr<Loaded> loaded;
    DeviceBuffer barriers;
    DeviceBuffer scratch;
    std::vector<std::unique_ptr<Stream>> side_streams;
  };

  explicit Executable(Device& device) : device_(&device) {}
  Replayer& ReplayerOf(std::optional<size_t> part);
  absl::StatusOr<std::shared_ptr<RunState>> NewState() const;
  absl::StatusOr<std::shared_ptr<RunState>> StateForCapture(Stream& stream, uint64_t capture);
  // Points the context at the state, and returns the arena.
  absl::StatusOr<void*> Bind(RunState& state, void* scratch);

  Device* device_;
  std::vector<Shape> argument_shapes_;
  std::vector<Shape> result_shapes_;
  std::vector<proto::DonatedArgument> donations_;
  Parts parts_;
  int64_t own_bytes_ = 0;
  int64_t arena_bytes_ = 0;
  int64_t scratch_bytes_ = 0;
  int64_t barrier_bytes_ = 0;
  std::shared_ptr<Loaded> loaded_ = std::make_shared<Loaded>();
  std::shared_ptr<RunState> state_;
  // By capture and stream.
  std::map<std::pair<uint64_t, void*>, std::weak_ptr<RunState>> captured_;
};

}  // namespace fusor

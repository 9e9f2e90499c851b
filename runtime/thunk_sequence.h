#pragma once

#include <string>
#include <vector>

#include "runtime/thunk.h"

namespace fusor {

// The thunks of one computation.
class ThunkSequence {
 public:
  // What a sequence's slices are relative to, apart from what the executable fixes as it loads.
  struct Frame {
    absl::Span<void* const> arguments;
    absl::Span<void* const> results;
    void* arena;
  };

  ThunkSequence() = default;
  ThunkSequence(char* constants, char* barriers) : constants_(constants), barriers_(barriers) {}

  absl::Status Append(Device& device, const proto::Thunk& description,
                      std::unique_ptr<Thunk> thunk);
  // Side streams start after the work that `stream` already has, and end before what it gets next.
  absl::Status Enqueue(Stream& stream, const Frame& frame);
  // Runs every thunk on `stream`, waits, and returns the microseconds that each took.
  absl::StatusOr<std::vector<double>> Time(Stream& stream, const Frame& frame);

  size_t size() const { return steps_.size(); }
  const Thunk& operator[](size_t i) const { return *steps_[i].thunk; }
  // Of the last Enqueue.
  int64_t launches() const { return launches_; }
  bool waits() const { return waits_; }

 private:
  struct Step {
    std::string name;
    std::unique_ptr<Thunk> thunk;
    int stream;
    std::vector<int> waits_for;
    bool is_awaited = false;
    std::vector<proto::BufferSlice> slices;
    // Refilled on each run.
    std::vector<void*> addresses;
    std::unique_ptr<Event> done;
  };

  void* BaseOf(const proto::BufferSlice& slice, const Frame& frame) const;
  absl::Status EnqueueStep(Step& step, Stream& stream, const Frame& frame);
  absl::Status EnqueueSteps(Stream& main, const Frame& frame);

  char* constants_ = nullptr;
  char* barriers_ = nullptr;
  std::vector<Step> steps_;
  std::vector<std::unique_ptr<Stream>> side_streams_;
  int64_t launches_ = 0;
  bool waits_ = false;
};

}  // namespace fusor

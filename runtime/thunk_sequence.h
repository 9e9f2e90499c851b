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

  void Append(const proto::Thunk& description, std::unique_ptr<Thunk> thunk);
  absl::Status Enqueue(Stream& stream, const Frame& frame);
  // Of the last Enqueue.
  int64_t launches() const { return launches_; }
  bool waits() const { return waits_; }

 private:
  struct Step {
    std::string name;
    std::unique_ptr<Thunk> thunk;
    std::vector<proto::BufferSlice> slices;
    std::vector<void*> addresses;  // Refilled on each run.
  };

  void* BaseOf(const proto::BufferSlice& slice, const Frame& frame) const;

  char* constants_ = nullptr;
  char* barriers_ = nullptr;
  std::vector<Step> steps_;
  int64_t launches_ = 0;
  bool waits_ = false;
};

}  // namespace fusor

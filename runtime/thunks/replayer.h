#pragma once

#include <list>
#include <vector>

#include "runtime/thunks/thunk_sequence.h"

namespace fusor {

// Runs a sequence, and saves the host its launches by replaying recordings of it. A recording holds
// its addresses, so there is one for each frame that has come twice. Recording costs the host twice
// what launching does, and a framework's allocator can give many frames, so it is rationed.
class Replayer {
 public:
  explicit Replayer(ThunkSequence& thunks) : thunks_(thunks) {}

  // Known once the sequence has run.
  bool is_worth_recording() const;
  absl::Status Enqueue(Stream& stream, const ThunkSequence::Frame& frame);
  // For a benchmark, whose warm-up must leave nothing to record.
  void StopRationing() { allowance_ = INT64_MAX; }

 private:
  struct Binding {
    std::vector<void*> arguments;
    std::vector<void*> results;
    void* arena;
    std::unique_ptr<Recording> recording;
  };

  ThunkSequence& thunks_;
  // The most recently used first.
  std::list<Binding> bindings_;
  // In launches. A recording adds to the debt, and each run pays off a part of one.
  int64_t debt_ = 0;
  int64_t allowance_ = 256;
};

}  // namespace fusor

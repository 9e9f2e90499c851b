#pragma once

#include <deque>
#include <list>
#include <vector>

#include "runtime/thunks/thunk_sequence.h"

namespace fusor {

// Runs a sequence, and saves the host its launches by replaying a recording of it. When addresses
// move, the thunks that use them are patched. A framework's allocator often takes turns among a few
// sets of addresses, so a set that comes back gets a recording of its own.
class Replayer {
 public:
  explicit Replayer(ThunkSequence thunks) : thunks_(std::move(thunks)) {}
  Replayer(const Replayer&) = delete;
  Replayer& operator=(const Replayer&) = delete;

  ThunkSequence& thunks() { return thunks_; }
  bool is_worth_recording() const;
  absl::Status Enqueue(Stream& stream, const ThunkSequence::Frame& frame);

 private:
  struct Binding {
    ThunkSequence::Frame frame() const { return {arguments, results, arena}; }

    std::vector<void*> addresses;
    std::vector<void*> arguments;
    std::vector<void*> results;
    void* arena = nullptr;
    std::unique_ptr<Recording> recording;
  };

  // Whether they are among the last few that no recording had. From now on they are.
  bool HaveComeBefore(const std::vector<void*>& addresses);
  // Leaves the binding with no recording if the device cannot make one.
  absl::Status Rebind(Binding& binding, Stream& stream, const ThunkSequence::Frame& frame);

  ThunkSequence thunks_;
  // The most recently used first.
  std::list<Binding> bindings_;
  std::deque<size_t> recent_hashes_;
  bool is_refused_ = false;
};

}  // namespace fusor

#include "runtime/thunks/replayer.h"

#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {

bool Replayer::is_worth_recording() const {
  constexpr int64_t kMinLaunches = 4;
  // More than these come from a long loop, which replays its own trips.
  constexpr int64_t kMaxLaunchesOfAThunk = 8;
  return !thunks_.waits() && thunks_.launches() >= kMinLaunches &&
         thunks_.launches() <= kMaxLaunchesOfAThunk * static_cast<int64_t>(thunks_.size());
}

absl::Status Replayer::Enqueue(Stream& stream, const ThunkSequence::Frame& frame) {
  constexpr size_t kMaxBindings = 32;
  constexpr int64_t kRunsPerRecording = 8;
  const bool has_run = !bindings_.empty();
  if (has_run && !is_worth_recording()) return thunks_.Enqueue(stream, frame);

  debt_ = std::max<int64_t>(debt_ - CeilDiv(thunks_.launches(), kRunsPerRecording), 0);
  const auto known = std::ranges::find_if(bindings_, [&](const Binding& binding) {
    return binding.arena == frame.arena && binding.results == frame.results &&
           binding.arguments == frame.arguments;
  });
  if (known == bindings_.end()) {
    if (bindings_.size() == kMaxBindings) bindings_.pop_back();
    bindings_.push_front({{frame.arguments.begin(), frame.arguments.end()},
                          {frame.results.begin(), frame.results.end()},
                          frame.arena});
    return thunks_.Enqueue(stream, frame);
  }
  bindings_.splice(bindings_.begin(), bindings_, known);
  if (known->recording == nullptr) {
    if (debt_ > allowance_) return thunks_.Enqueue(stream, frame);
    debt_ += thunks_.launches();
    const ThunkSequence::Frame lasting = {known->arguments, known->results, frame.arena};
    ASSIGN_OR_RETURN(known->recording, stream.Capture([this, lasting](Stream& recorder) {
      return thunks_.Enqueue(recorder, lasting);
    }));
  }
  return known->recording ? known->recording->Replay(stream) : thunks_.Enqueue(stream, frame);
}

}  // namespace fusor

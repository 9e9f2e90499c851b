#include "runtime/thunks/replayer.h"

#include "absl/hash/hash.h"
#include "support/status.h"

namespace fusor {

bool Replayer::is_worth_recording() const {
  constexpr double kMinLaunches = 4;
  // More than these come from a long loop, which replays its own trips.
  constexpr double kMaxLaunchesOfAThunk = 8;
  // But only a recording spares the host its waits.
  constexpr double kMaxLaunchesOfBranches = 4096;
  const double launches = thunks_.recorded_launches();
  const double most = kMaxLaunchesOfAThunk * static_cast<double>(thunks_.size());
  if (thunks_.branches()) return !is_refused_ && launches <= most + kMaxLaunchesOfBranches;
  return launches >= kMinLaunches && launches <= most;
}

bool Replayer::HaveComeBefore(const std::vector<void*>& addresses) {
  constexpr size_t kRemembered = 16;
  const size_t hash = absl::HashOf(addresses);
  if (std::ranges::find(recent_hashes_, hash) != recent_hashes_.end()) return true;
  if (recent_hashes_.size() == kRemembered) recent_hashes_.pop_front();
  recent_hashes_.push_back(hash);
  return false;
}

absl::Status Replayer::Rebind(Binding& binding, Stream& stream, const ThunkSequence::Frame& frame) {
  std::unique_ptr<Recording> recording = std::move(binding.recording);
  if (recording != nullptr) {
    ASSIGN_OR_RETURN(const bool is_patched, recording->Patch([&](Stream& recorder) {
      return thunks_.RecordMoved(recorder, binding.frame(), frame);
    }));
    if (!is_patched) recording = nullptr;
  }
  binding = {thunks_.AddressesIn(frame),
             {frame.arguments.begin(), frame.arguments.end()},
             {frame.results.begin(), frame.results.end()},
             frame.arena,
             std::move(recording)};
  if (binding.recording != nullptr) return absl::OkStatus();
  absl::StatusOr<std::unique_ptr<Recording>> recorded = stream.Capture(
      [this, &binding](Stream& recorder) { return thunks_.Record(recorder, binding.frame()); });
  // A driver lets the body of a branch hold only some kinds of work.
  is_refused_ = !recorded.ok() && thunks_.branches();
  if (is_refused_) return absl::OkStatus();
  ASSIGN_OR_RETURN(binding.recording, std::move(recorded));
  return absl::OkStatus();
}

absl::Status Replayer::Enqueue(Stream& stream, const ThunkSequence::Frame& frame) {
  constexpr size_t kMaxBindings = 8;
  if (!is_worth_recording()) return thunks_.Enqueue(stream, frame);
  const std::vector<void*> addresses = thunks_.AddressesIn(frame);
  auto chosen = std::ranges::find(bindings_, addresses, &Binding::addresses);
  if (chosen == bindings_.end()) {
    const bool is_first_run = recent_hashes_.empty();
    const bool is_back = HaveComeBefore(addresses);
    // Libraries finish their set-up in it, and there may be no second.
    if (is_first_run) return thunks_.Enqueue(stream, frame);
    if (bindings_.empty() || (is_back && bindings_.size() < kMaxBindings)) bindings_.emplace_back();
    chosen = is_back ? std::prev(bindings_.end()) : bindings_.begin();
  }
  bindings_.splice(bindings_.begin(), bindings_, chosen);
  if (chosen->recording == nullptr || chosen->addresses != addresses)
    RETURN_IF_ERROR(Rebind(*chosen, stream, frame));
  return chosen->recording ? chosen->recording->Replay(stream) : thunks_.Enqueue(stream, frame);
}

}  // namespace fusor

#include "runtime/thunks/control_flow.h"

#include <optional>

#include "absl/cleanup/cleanup.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Buffers = absl::Span<void* const>;

template <typename T>
absl::StatusOr<T> Fetch(Stream& stream, const void* address) {
  T value = 0;
  RETURN_IF_ERROR(stream.Copy(&value, address, sizeof(value)));
  RETURN_IF_ERROR(stream.Synchronize());
  return value;
}

class WhileThunk : public Thunk {
 public:
  WhileThunk(const proto::Thunk& description, ThunkSequence condition, ThunkSequence body)
      : condition_(std::move(condition)),
        body_(std::move(body)),
        predicate_offset_(description.loop().predicate_offset()) {
    if (description.loop().has_trip_count()) trip_count_ = description.loop().trip_count();
    for (int i = 0; i < description.outputs_size(); ++i) {
      const int64_t offset = description.loop().spare_offsets(i);
      if (offset >= 0) alternating_.push_back({i, offset, description.outputs(i).size()});
    }
  }

  absl::Status Enqueue(Stream& stream, Buffers buffers) override {
    // The outputs and then the scratch.
    places_.assign(buffers.begin() + std::ssize(buffers) / 2, buffers.end());
    state_.assign(places_.begin(), places_.end() - 1);
    next_ = state_;
    for (const Alternating& array : alternating_) state_[array.index] = buffers[array.index];

    launches_ = 0;
    for (int64_t trip = 0;; ++trip) {
      // The first trip reads the inputs. From then on, addresses repeat every two trips.
      if (trip == 1 && !waits()) {
        ASSIGN_OR_RETURN(const int64_t replayed, ReplayMostTrips(stream));
        trip += replayed;
        launches_ += replayed * body_.launches();
      }
      ASSIGN_OR_RETURN(const bool goes_on, GoesOn(stream, trip));
      if (!goes_on) break;
      RETURN_IF_ERROR(EnqueueTrip(stream, trip));
      launches_ += body_.launches();
    }
    for (const auto& [i, offset, bytes] : alternating_) {
      if (state_[i] == places_[i]) continue;
      RETURN_IF_ERROR(stream.Copy(places_[i], state_[i], bytes));
      ++launches_;
    }
    return absl::OkStatus();
  }

  int64_t launches() const override { return launches_; }
  bool waits() const override { return !trip_count_ || body_.waits(); }

 private:
  struct Alternating {
    int index;
    int64_t spare_offset;
    int64_t bytes;
  };

  char* scratch() const { return static_cast<char*>(places_.back()); }

  absl::StatusOr<bool> GoesOn(Stream& stream, int64_t trip) {
    if (trip_count_) return trip < *trip_count_;
    void* predicate = scratch() + predicate_offset_;
    RETURN_IF_ERROR(condition_.Enqueue(stream, {state_, {&predicate, 1}, scratch()}));
    launches_ += condition_.launches();
    ASSIGN_OR_RETURN(const uint8_t answer, Fetch<uint8_t>(stream, predicate));
    return answer != 0;
  }

  absl::Status EnqueueTrip(Stream& stream, int64_t trip) {
    // The last of a known number of trips writes the outputs.
    const bool to_spare = trip % 2 == trip_count_.value_or(1) % 2;
    for (const auto& [i, offset, bytes] : alternating_)
      next_[i] = to_spare ? scratch() + offset : places_[i];
    RETURN_IF_ERROR(body_.Enqueue(stream, {state_, next_, scratch()}));
    state_.swap(next_);
    return absl::OkStatus();
  }

  // A short body takes the host longer to launch than the device to run, so a batch of trips is
  // recorded and replayed. Returns how many trips that did, which is even.
  absl::StatusOr<int64_t> ReplayMostTrips(Stream& stream) {
    constexpr int64_t kBatchLaunches = 64;
    // Fewer would not pay for the recording.
    constexpr int64_t kMinReplays = 4;
    const int64_t batch = 2 * CeilDiv(kBatchLaunches / 2, std::max<int64_t>(body_.launches(), 1));
    const int64_t replays = (trip_count_.value_or(1) - 1) / batch;
    if (replays < kMinReplays || body_.launches() > 16 * kBatchLaunches || stream.IsCapturing())
      return 0;
    if (recording_ == nullptr || recorded_places_ != places_) {
      const absl::Cleanup rewind = [this, state = state_] { state_ = state; };
      ASSIGN_OR_RETURN(recording_, stream.Capture([this, batch](Stream& recorder) {
        for (int64_t trip = 1; trip <= batch; ++trip) RETURN_IF_ERROR(EnqueueTrip(recorder, trip));
        return absl::OkStatus();
      }));
      if (recording_ == nullptr) return 0;
      recorded_places_ = places_;
    }
    for (int64_t i = 0; i < replays; ++i) RETURN_IF_ERROR(recording_->Replay(stream));
    return replays * batch;
  }

  ThunkSequence condition_;
  ThunkSequence body_;
  int64_t predicate_offset_;
  std::optional<int64_t> trip_count_;
  std::vector<Alternating> alternating_;
  std::vector<void*> places_;
  std::vector<void*> state_;
  std::vector<void*> next_;
  std::unique_ptr<Recording> recording_;
  std::vector<void*> recorded_places_;
  int64_t launches_ = 0;
};

class ConditionalThunk : public Thunk {
 public:
  ConditionalThunk(const proto::Thunk& description, std::vector<ThunkSequence> branches)
      : branches_(std::move(branches)),
        inputs_(description.inputs_size()),
        by_pred_(description.inputs(0).size() == 1) {
    for (const auto& branch : description.conditional().branches())
      first_inputs_.push_back(branch.first_input());
  }

  absl::Status Enqueue(Stream& stream, Buffers buffers) override {
    ASSIGN_OR_RETURN(taken_, Choose(stream, buffers[0]));
    return branches_[taken_].Enqueue(
        stream, {buffers.subspan(first_inputs_[taken_]), buffers.subspan(inputs_), buffers.back()});
  }

  int64_t launches() const override { return branches_[taken_].launches(); }
  bool waits() const override { return true; }

 private:
  // True takes the first branch, and an index out of range the last.
  absl::StatusOr<size_t> Choose(Stream& stream, const void* index) const {
    if (by_pred_) {
      ASSIGN_OR_RETURN(const uint8_t pred, Fetch<uint8_t>(stream, index));
      return pred != 0 ? 0 : 1;
    }
    ASSIGN_OR_RETURN(const uint32_t number, Fetch<uint32_t>(stream, index));
    return std::min<size_t>(number, branches_.size() - 1);
  }

  std::vector<ThunkSequence> branches_;
  std::vector<size_t> first_inputs_;
  size_t inputs_;
  bool by_pred_;
  size_t taken_ = 0;
};

}  // namespace

std::unique_ptr<Thunk> MakeWhileThunk(const proto::Thunk& description, ThunkSequence condition,
                                      ThunkSequence body) {
  return std::make_unique<WhileThunk>(description, std::move(condition), std::move(body));
}

std::unique_ptr<Thunk> MakeConditionalThunk(const proto::Thunk& description,
                                            std::vector<ThunkSequence> branches) {
  return std::make_unique<ConditionalThunk>(description, std::move(branches));
}

}  // namespace fusor

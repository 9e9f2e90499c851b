#include "runtime/thunks/control_flow.h"

#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Buffers = absl::Span<void* const>;

// Each array of the state stays where its output is, or alternates between there and a spare place.
class WhileThunk : public Thunk {
 public:
  WhileThunk(const proto::Thunk& description, ThunkSequence body) : body_(std::move(body)) {
    for (int i = 0; i < description.outputs_size(); ++i) {
      const int64_t offset = description.loop().spare_offsets(i);
      if (offset >= 0) alternating_.push_back({i, offset, description.outputs(i).size()});
    }
  }

  int64_t launches() const override { return launches_; }

 protected:
  struct Alternating {
    int index;
    int64_t spare_offset;
    int64_t bytes;
  };

  // `buffers` has the inputs, the outputs and the scratch.
  void Start(Buffers buffers) {
    outputs_.assign(buffers.begin() + std::ssize(buffers) / 2, buffers.end() - 1);
    scratch_ = static_cast<char*>(buffers.back());
    inputs_ = spares_ = outputs_;
    for (const auto& [i, offset, bytes] : alternating_) {
      inputs_[i] = buffers[i];
      spares_[i] = scratch_ + offset;
    }
    launches_ = 0;
  }

  absl::Status Run(ThunkSequence& thunks, Stream& stream, Buffers arguments, Buffers results) {
    RETURN_IF_ERROR(thunks.Enqueue(stream, {arguments, results, scratch_}));
    launches_ += thunks.launches();
    return absl::OkStatus();
  }

  absl::Status CopyToOutputs(Stream& stream, Buffers state) {
    for (const auto& [i, offset, bytes] : alternating_) {
      if (state[i] == outputs_[i]) continue;
      RETURN_IF_ERROR(stream.Copy(outputs_[i], state[i], bytes));
      ++launches_;
    }
    return absl::OkStatus();
  }

  ThunkSequence body_;
  std::vector<Alternating> alternating_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<void*> spares_;
  char* scratch_ = nullptr;
  int64_t launches_ = 0;
};

class CountedLoop : public WhileThunk {
 public:
  CountedLoop(const proto::Thunk& description, ThunkSequence body)
      : WhileThunk(description, std::move(body)), trips_(description.loop().trip_count()) {}

  absl::Status Enqueue(Stream& stream, Buffers buffers) override {
    Start(buffers);
    if (trips_ == 0) return CopyToOutputs(stream, inputs_);
    RETURN_IF_ERROR(Run(body_, stream, inputs_, StateAfter(0)));
    ASSIGN_OR_RETURN(const int64_t replayed, ReplayMostTrips(stream));
    for (int64_t trip = 1 + replayed; trip < trips_; ++trip)
      RETURN_IF_ERROR(Run(body_, stream, StateAfter(trip - 1), StateAfter(trip)));
    return absl::OkStatus();
  }

  double recorded_launches() const override {
    return trips_ == 0 ? 1 : static_cast<double>(trips_) * body_.recorded_launches();
  }
  bool branches() const override { return body_.branches(); }

 private:
  // The last trip writes the outputs.
  Buffers StateAfter(int64_t trip) const { return (trips_ - trip) % 2 == 1 ? outputs_ : spares_; }

  // A short body takes the host longer to launch than the device to run, so a batch of trips is
  // recorded and replayed. Returns how many trips that did, which is even.
  absl::StatusOr<int64_t> ReplayMostTrips(Stream& stream) {
    constexpr int64_t kBatchLaunches = 64;
    // Fewer would not pay for the recording.
    constexpr int64_t kMinReplays = 4;
    const double size = std::max(body_.recorded_launches(), 1.0);
    if (size > 16 * kBatchLaunches || is_refused_ || stream.IsCapturing()) return 0;
    const int64_t batch = 2 * CeilDiv(kBatchLaunches / 2, static_cast<int64_t>(size));
    const int64_t replays = (trips_ - 1) / batch;
    if (replays < kMinReplays) return 0;
    const int64_t before = launches_;
    if (recording_ == nullptr || recorded_places_ != std::pair(outputs_, scratch_)) {
      absl::StatusOr<std::unique_ptr<Recording>> recorded =
          stream.Capture([=, this](Stream& recorder) {
            for (int64_t trip = 1; trip <= batch; ++trip)
              RETURN_IF_ERROR(Run(body_, recorder, StateAfter(trip - 1), StateAfter(trip)));
            return absl::OkStatus();
          });
      launches_ = before;
      is_refused_ = !recorded.ok() && branches();
      if (is_refused_) return 0;
      ASSIGN_OR_RETURN(recording_, std::move(recorded));
      if (recording_ == nullptr) return 0;
      recorded_places_ = {outputs_, scratch_};
    }
    for (int64_t i = 0; i < replays; ++i) RETURN_IF_ERROR(recording_->Replay(stream));
    launches_ = before + replays * batch * body_.launches();
    return replays * batch;
  }

  int64_t trips_;
  std::unique_ptr<Recording> recording_;
  std::pair<std::vector<void*>, char*> recorded_places_;
  bool is_refused_ = false;
};

// Each round starts and ends with the state in the outputs, so that a recording can repeat it.
class OpenLoop : public WhileThunk {
 public:
  OpenLoop(const proto::Thunk& description, ThunkSequence condition, ThunkSequence body)
      : WhileThunk(description, std::move(body)),
        condition_(std::move(condition)),
        predicate_offset_(description.loop().predicate_offset()) {}

  absl::Status Enqueue(Stream& stream, Buffers buffers) override {
    Start(buffers);
    void* goes_on = scratch_ + predicate_offset_;
    const auto trip = [&](Stream& on, Buffers from, Buffers to) {
      RETURN_IF_ERROR(Run(body_, on, from, to));
      return Run(condition_, on, to, {&goes_on, 1});
    };
    RETURN_IF_ERROR(CopyToOutputs(stream, inputs_));
    RETURN_IF_ERROR(Run(condition_, stream, outputs_, {&goes_on, 1}));
    return stream.While(goes_on, [&](Stream& round) {
      RETURN_IF_ERROR(trip(round, outputs_, spares_));
      if (alternating_.empty()) return absl::OkStatus();
      return round.Switch(goes_on, /*is_pred=*/true, 2, [&](Stream& on, int branch) {
        return branch == 0 ? trip(on, spares_, outputs_) : CopyToOutputs(on, spares_);
      });
    });
  }

  double recorded_launches() const override {
    return 2 * body_.recorded_launches() + 3 * condition_.recorded_launches();
  }
  bool branches() const override { return true; }

 private:
  ThunkSequence condition_;
  int64_t predicate_offset_;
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
    const auto count = static_cast<int>(branches_.size());
    return stream.Switch(buffers[0], by_pred_, count, [&](Stream& on, int branch) {
      taken_ = branch;
      return branches_[branch].Enqueue(
          on, {buffers.subspan(first_inputs_[branch]), buffers.subspan(inputs_), buffers.back()});
    });
  }

  int64_t launches() const override { return branches_[taken_].launches(); }
  double recorded_launches() const override {
    double launches = 1;
    for (const ThunkSequence& branch : branches_) launches += branch.recorded_launches();
    return launches;
  }
  bool branches() const override { return true; }

 private:
  std::vector<ThunkSequence> branches_;
  std::vector<size_t> first_inputs_;
  size_t inputs_;
  bool by_pred_;
  int taken_ = 0;
};

}  // namespace

std::unique_ptr<Thunk> MakeWhileThunk(const proto::Thunk& description, ThunkSequence condition,
                                      ThunkSequence body) {
  if (description.loop().has_trip_count())
    return std::make_unique<CountedLoop>(description, std::move(body));
  return std::make_unique<OpenLoop>(description, std::move(condition), std::move(body));
}

std::unique_ptr<Thunk> MakeConditionalThunk(const proto::Thunk& description,
                                            std::vector<ThunkSequence> branches) {
  return std::make_unique<ConditionalThunk>(description, std::move(branches));
}

}  // namespace fusor

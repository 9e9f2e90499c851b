#include "runtime/thunks/thunk_sequence.h"

#include <nvtx3/nvToolsExt.h>

#include "absl/container/inlined_vector.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::Status Follow(Stream& follower, Stream& leader) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Event> event, leader.RecordUntimed());
  return follower.WaitFor(*event);
}

}  // namespace

void ThunkSequence::Append(const proto::Thunk& description, std::unique_ptr<Thunk> thunk) {
  Step& step =
      steps_.emplace_back(Step{description.name(), std::move(thunk), description.stream()});
  for (const int earlier : description.waits_for())
    steps_[step.waits_for.emplace_back(earlier)].is_awaited = true;
  for (const auto* slices :
       {&description.inputs(), &description.outputs(), &description.scratch()}) {
    step.slices.insert(step.slices.end(), slices->begin(), slices->end());
  }
  step.addresses.resize(step.slices.size());
  waits_ |= step.thunk->waits();
  side_streams_ = std::max(side_streams_, step.stream);
}

void* ThunkSequence::BaseOf(const proto::BufferSlice& slice, const Frame& frame) const {
  using Slice = proto::BufferSlice;
  if (slice.space() == Slice::ARGUMENT) return frame.arguments[slice.index()];
  if (slice.space() == Slice::RESULT) return frame.results[slice.index()];
  if (slice.space() == Slice::CONSTANTS) return context_->constants;
  return slice.space() == Slice::BARRIERS ? context_->barriers : frame.arena;
}

absl::Status ThunkSequence::EnqueueStep(Step& step, Stream& stream, const Frame& frame) {
  for (size_t i = 0; i < step.slices.size(); ++i)
    step.addresses[i] = static_cast<char*>(BaseOf(step.slices[i], frame)) + step.slices[i].offset();
  nvtxRangePushA(step.name.c_str());
  const absl::Status status = step.thunk->Enqueue(stream, step.addresses);
  nvtxRangePop();
  return At(step.name, status);
}

absl::Status ThunkSequence::EnqueueSteps(absl::Span<Stream* const> streams, const Frame& frame) {
  launches_ = 0;
  for (Step& step : steps_) {
    Stream& stream = *streams[step.stream];
    for (const int earlier : step.waits_for) RETURN_IF_ERROR(stream.WaitFor(*steps_[earlier].done));
    RETURN_IF_ERROR(EnqueueStep(step, stream, frame));
    launches_ += step.thunk->launches();
    if (!step.is_awaited) continue;
    ASSIGN_OR_RETURN(step.done, stream.RecordUntimed());
  }
  return absl::OkStatus();
}

absl::Status ThunkSequence::Enqueue(Stream& stream, const Frame& frame) {
  absl::InlinedVector<Stream*, 4> streams = {&stream};
  for (int i = 0; i < side_streams_; ++i) {
    ASSIGN_OR_RETURN(streams.emplace_back(), stream.SideStream(i, *context_->side_streams[i]));
  }
  const auto sides = absl::MakeSpan(streams).subspan(1);
  for (Stream* side : sides) RETURN_IF_ERROR(Follow(*side, stream));
  absl::Status status = EnqueueSteps(streams, frame);
  // After a failure too, so that waiting for `stream` waits for everything.
  for (Stream* side : sides) status.Update(Follow(stream, *side));
  return status;
}

absl::StatusOr<std::vector<double>> ThunkSequence::Time(Stream& stream, const Frame& frame) {
  std::vector<std::unique_ptr<Event>> events;
  ASSIGN_OR_RETURN(events.emplace_back(), stream.Record());
  for (Step& step : steps_) {
    RETURN_IF_ERROR(EnqueueStep(step, stream, frame));
    ASSIGN_OR_RETURN(events.emplace_back(), stream.Record());
  }
  std::vector<double> times;
  for (size_t i = 1; i < events.size(); ++i) {
    ASSIGN_OR_RETURN(times.emplace_back(), events[i]->MicrosecondsSince(*events[i - 1]));
  }
  return times;
}

}  // namespace fusor

#include "runtime/thunks/thunk_sequence.h"

#include <nvtx3/nvToolsExt.h>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_join.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::Status Follow(Stream& follower, Stream& leader) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Event> event, leader.RecordUntimed());
  return follower.WaitFor(*event);
}

}  // namespace

void ThunkSequence::Append(const proto::Thunk& description, std::shared_ptr<Thunk> thunk) {
  Step step{description.name(), absl::StrJoin(description.sources(), ", "), std::move(thunk),
            description.stream()};
  step.waits_for.assign(description.waits_for().begin(), description.waits_for().end());
  for (const auto* slices :
       {&description.inputs(), &description.outputs(), &description.scratch()}) {
    step.slices.insert(step.slices.end(), slices->begin(), slices->end());
  }
  step.addresses.resize(step.slices.size());
  Append(std::move(step));
}

void ThunkSequence::Append(Step step) {
  for (const int earlier : step.waits_for) steps_[earlier].is_awaited = true;
  for (const proto::BufferSlice& slice : step.slices) {
    if (slice.space() == proto::BufferSlice::ARGUMENT) arguments_used_.insert(slice.index());
    if (slice.space() == proto::BufferSlice::RESULT) results_used_.insert(slice.index());
  }
  recorded_launches_ += step.thunk->recorded_launches();
  branches_ |= step.thunk->branches();
  side_streams_ = std::max(side_streams_, step.stream);
  steps_.push_back(std::move(step));
}

// All streams meet at the end of a sequence, so no wait reaches back past `first`.
ThunkSequence ThunkSequence::Stretch(int first, int end) const {
  ThunkSequence stretch(*context_);
  for (Step step : absl::MakeSpan(steps_).subspan(first, end - first)) {
    std::erase_if(step.waits_for, [&](int earlier) { return earlier < first; });
    for (int& earlier : step.waits_for) earlier -= first;
    step.is_awaited = false;
    stretch.Append(std::move(step));
  }
  return stretch;
}

std::vector<void*> ThunkSequence::AddressesIn(const Frame& frame) const {
  std::vector<void*> addresses = {frame.arena};
  for (const int i : arguments_used_) addresses.push_back(frame.arguments[i]);
  for (const int i : results_used_) addresses.push_back(frame.results[i]);
  return addresses;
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

absl::Status ThunkSequence::EnqueueSteps(absl::Span<Stream* const> streams, const Frame& frame,
                                         bool ends_pieces) {
  launches_ = 0;
  for (int number = 0; Step& step : steps_) {
    Stream& stream = *streams[step.stream];
    for (const int earlier : step.waits_for) RETURN_IF_ERROR(stream.WaitFor(*steps_[earlier].done));
    RETURN_IF_ERROR(EnqueueStep(step, stream, frame));
    if (ends_pieces) RETURN_IF_ERROR(stream.EndPiece(number++));
    launches_ += step.thunk->launches();
    if (!step.is_awaited) continue;
    ASSIGN_OR_RETURN(step.done, stream.RecordUntimed());
  }
  return absl::OkStatus();
}

absl::Status ThunkSequence::EnqueueOnAllStreams(Stream& stream, const Frame& frame,
                                                bool ends_pieces) {
  absl::InlinedVector<Stream*, 4> streams = {&stream};
  for (int i = 0; i < side_streams_; ++i) {
    ASSIGN_OR_RETURN(streams.emplace_back(), stream.SideStream(i, *context_->side_streams[i]));
  }
  const auto sides = absl::MakeSpan(streams).subspan(1);
  for (Stream* side : sides) RETURN_IF_ERROR(Follow(*side, stream));
  absl::Status status = EnqueueSteps(streams, frame, ends_pieces);
  // After a failure too, so that waiting for `stream` waits for everything.
  for (Stream* side : sides) status.Update(Follow(stream, *side));
  return status;
}

absl::Status ThunkSequence::Enqueue(Stream& stream, const Frame& frame) {
  return EnqueueOnAllStreams(stream, frame, /*ends_pieces=*/false);
}

absl::Status ThunkSequence::Record(Stream& recorder, const Frame& frame) {
  return EnqueueOnAllStreams(recorder, frame, /*ends_pieces=*/true);
}

absl::Status ThunkSequence::RecordMoved(Stream& recorder, const Frame& before, const Frame& frame) {
  const auto has_moved = [&](const proto::BufferSlice& slice) {
    return BaseOf(slice, before) != BaseOf(slice, frame);
  };
  for (int number = 0; number < std::ssize(steps_); ++number) {
    // The libraries' workspaces move with the arena.
    if (before.arena == frame.arena && std::ranges::none_of(steps_[number].slices, has_moved))
      continue;
    RETURN_IF_ERROR(EnqueueStep(steps_[number], recorder, frame));
    RETURN_IF_ERROR(recorder.EndPiece(number));
  }
  return absl::OkStatus();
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

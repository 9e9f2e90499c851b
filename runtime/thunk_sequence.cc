#include "runtime/thunk_sequence.h"

#include "support/status.h"

namespace fusor {

void ThunkSequence::Append(const proto::Thunk& description, std::unique_ptr<Thunk> thunk) {
  Step& step = steps_.emplace_back(Step{description.name(), std::move(thunk)});
  for (const auto* slices :
       {&description.inputs(), &description.outputs(), &description.scratch()}) {
    step.slices.insert(step.slices.end(), slices->begin(), slices->end());
  }
  step.addresses.resize(step.slices.size());
  waits_ |= step.thunk->waits();
}

void* ThunkSequence::BaseOf(const proto::BufferSlice& slice, const Frame& frame) const {
  switch (slice.space()) {
    case proto::BufferSlice::ARGUMENT: return frame.arguments[slice.index()];
    case proto::BufferSlice::RESULT: return frame.results[slice.index()];
    case proto::BufferSlice::CONSTANTS: return constants_;
    case proto::BufferSlice::BARRIERS: return barriers_;
    default: return frame.arena;
  }
}

absl::Status ThunkSequence::Enqueue(Stream& stream, const Frame& frame) {
  launches_ = 0;
  for (Step& step : steps_) {
    for (size_t i = 0; i < step.slices.size(); ++i) {
      step.addresses[i] =
          static_cast<char*>(BaseOf(step.slices[i], frame)) + step.slices[i].offset();
    }
    RETURN_IF_ERROR(At(step.name, step.thunk->Enqueue(stream, step.addresses)));
    launches_ += step.thunk->launches();
  }
  return absl::OkStatus();
}

}  // namespace fusor

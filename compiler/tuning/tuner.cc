#include "compiler/tuning/tuner.h"

#include <cmath>

#include "compiler/backends/library_thunks.h"

namespace fusor {

void Tuner::Narrow(absl::Span<KernelChoice> choices) {
  for (KernelChoice& choice : choices) choice.candidates.resize(1);
}

absl::StatusOr<TimedCall> Tuner::ChooseLibraryCall(const Instruction& op) {
  return TimedCall{LibraryCallsFor(op)[0], INFINITY};
}

}  // namespace fusor

#include "compiler/tuning/tuner.h"

namespace fusor {

proto::Thunk& Contender::call() {
  return *std::ranges::find_if(*program.mutable_thunks(), &proto::Thunk::has_library);
}

void Tuner::Narrow(absl::Span<Choice> choices) {
  for (Choice& choice : choices) {
    std::erase_if(choice.candidates, [](const Candidate& offer) { return offer.needs_trial; });
    if (choice.candidates.empty()) choice.candidates = std::exchange(choice.fallbacks, {});
    choice.candidates.resize(1);
  }
}

}  // namespace fusor

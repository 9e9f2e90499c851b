#include "compiler/tuning/tuner.h"

namespace fusor {

void Tuner::Narrow(absl::Span<Choice> choices) {
  for (Choice& choice : choices) {
    std::erase_if(choice.candidates, [](const Candidate& offer) { return offer.needs_trial; });
    if (choice.candidates.empty()) choice.candidates = std::exchange(choice.fallbacks, {});
    choice.candidates.resize(1);
  }
}

}  // namespace fusor

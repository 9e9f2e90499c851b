#include "compiler/tuning/shortlist.h"

#include <cmath>

namespace fusor {
namespace {

// From 0 for plans with nothing in common to 1 for twins.
double Likeness(const Dims& first, const Dims& second) {
  if (first.size() != second.size()) return 0;
  double likeness = 1;
  for (size_t i = 0; i < first.size(); ++i) likeness *= first[i] == second[i] ? 1 : 0.4;
  return likeness;
}

}  // namespace

std::vector<Candidate> Shortlist(const std::vector<Candidate>& ranked, int count) {
  constexpr double kTwinPenalty = 0.1;
  std::vector<double> scores;
  std::vector<Dims> traits;
  for (const Candidate& candidate : ranked) {
    scores.push_back(candidate.estimated_us);
    traits.push_back(candidate.plan->Traits());
  }
  std::vector<Candidate> chosen;
  while (std::ssize(chosen) < std::min<int64_t>(count, std::ssize(ranked))) {
    const size_t best = std::ranges::min_element(scores) - scores.begin();
    chosen.push_back(ranked[best]);
    for (size_t i = 0; i < ranked.size(); ++i)
      scores[i] *= 1 + kTwinPenalty * Likeness(traits[i], traits[best]);
    scores[best] = INFINITY;
  }
  return chosen;
}

}  // namespace fusor

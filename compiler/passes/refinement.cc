#include "compiler/passes/refinement.h"

#include <algorithm>

namespace fusor {

std::optional<Refinement> Refinement::Of(const Dims& first, const Dims& second) {
  Refinement refined = {{}, {std::vector<Dims>(first.size()), std::vector<Dims>(second.size())}};
  std::array left = {first, second};
  for (std::array<size_t, 2> next = {};;) {
    for (const int i : {0, 1}) {
      while (next[i] < left[i].size() && left[i][next[i]] == 1) ++next[i];
    }
    if (next[0] == first.size()) return refined;
    const auto [smaller, larger] = std::minmax({left[0][next[0]], left[1][next[1]]});
    if (smaller == 0 || larger % smaller != 0 || std::ssize(refined.dims) == kMaxRank)
      return std::nullopt;
    for (const int i : {0, 1}) {
      refined.runs[i][next[i]].push_back(std::ssize(refined.dims));
      left[i][next[i]] /= smaller;
    }
    refined.dims.push_back(smaller);
  }
}

std::optional<Dims> OrderAfterReshape(const Dims& from, const Dims& order, const Dims& to) {
  Dims reshaped = OtherDimensions(static_cast<int>(to.size()), {});
  if (std::ranges::is_sorted(order)) return reshaped;
  const std::optional<Refinement> refined = Refinement::Of(from, to);
  if (!refined) return std::nullopt;
  const Dims stored = refined->Spread(0, order);
  // A dimension of size 1 stays behind the one before it.
  Dims places;
  for (const Dims& run : refined->runs[1]) {
    places.push_back(!run.empty()     ? std::ranges::find(stored, run[0]) - stored.begin()
                     : places.empty() ? -1
                                      : places.back());
  }
  std::ranges::stable_sort(reshaped, {}, [&](int64_t d) { return places[d]; });
  return refined->Spread(1, reshaped) == stored ? std::optional(reshaped) : std::nullopt;
}

}  // namespace fusor

#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ir/shape.h"

namespace fusor {

// Both shapes in the fewest dimensions that each of theirs is a run of.
struct Refinement {
  static std::optional<Refinement> Of(const Dims& first, const Dims& second);

  // The refined dimensions, in the order that a transpose of one shape puts them.
  Dims Spread(int shape, const Dims& order) const {
    Dims spread;
    for (const int64_t d : order) spread = Joined(spread, runs[shape][d]);
    return spread;
  }

  Dims dims;
  std::array<std::vector<Dims>, 2> runs;
};

// If an array of `from` lies in this order of its dimensions, the order that it has as one of `to`.
// Nothing if that would tear a dimension apart.
std::optional<Dims> OrderAfterReshape(const Dims& from, const Dims& order, const Dims& to);

}  // namespace fusor

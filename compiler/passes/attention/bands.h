#pragma once

#include "compiler/passes/attention/axes.h"

namespace fusor {

// An array of scores that has one value on a band of diagonals, and another off it. A diagonal is
// the query's position less the key's.
struct Band {
  // Nothing unless it is made of constants and positions in a way that shows this.
  static std::optional<Band> Of(const Labelled& x, int64_t query_axis, int64_t key_axis);

  bool HasDiagonalsOf(const Band& other) const { return low == other.low && high == other.high; }
  bool is_everywhere() const { return HasDiagonalsOf({}); }

  double inside = 0;
  double outside = 0;
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

}  // namespace fusor

// Integer helpers. Divisors are positive.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace fusor {

constexpr int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t FloorMod(int64_t a, int64_t b) { return a - FloorDiv(a, b) * b; }
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return -FloorDiv(-a, b); }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

constexpr int64_t PowerOfTwoAtLeast(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n)));
}

constexpr int64_t PowerOfTwoAtMost(int64_t n) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(n)));
}

inline int64_t Product(absl::Span<const int64_t> factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) product *= factor;
  return product;
}

// Calls `visit` with every point of a box, in row-major order.
template <typename Visit>
void ForEachPoint(absl::Span<const int64_t> extents, Visit visit) {
  std::vector<int64_t> point(extents.size());
  for (int64_t left = Product(extents); left > 0; --left) {
    visit(absl::Span<const int64_t>(point));
    for (size_t d = point.size(); d-- > 0;) {
      if (++point[d] < extents[d]) break;
      point[d] = 0;
    }
  }
}

}  // namespace fusor

#pragma once

#include <cstdint>
#include <vector>

#include "ir/literal.h"

namespace fusor {

// Floats are about N(0, 1), and integers are small and not negative.
enum class Draw : uint8_t {
  // Float vectors, which are often scales and variances, are in [0.5, 1.5). So results stay finite.
  kTame,
  // Every float array of three elements or more has both signs, and zeros.
  kSignsAndZeros,
};

Literal RandomArray(const Shape& shape, uint64_t seed, Draw draw = Draw::kTame);

std::vector<Literal> RandomArrays(absl::Span<const Shape> shapes, uint64_t seed = 0,
                                  Draw draw = Draw::kTame);

}  // namespace fusor

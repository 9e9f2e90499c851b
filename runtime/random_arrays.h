#pragma once

#include <cstdint>
#include <vector>

#include "ir/literal.h"

namespace fusor {

// Seeded values that suit most modules. Float vectors, which are often scales and variances, are
// uniform in [0.5, 1.5); other floats are about N(0, 1); integers are small and not negative.
Literal RandomArray(const Shape& shape, uint64_t seed);

std::vector<Literal> RandomArrays(absl::Span<const Shape> shapes, uint64_t seed = 0);

}  // namespace fusor

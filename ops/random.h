#pragma once

#include "ir/builder.h"

namespace fusor {

// A u64 for each element, which depends only on the 64-bit scalar `seed` and the element's
// row-major position. So any kernel can compute any of them, in any order, and again.
Instruction* RandomBits(Builder& b, Instruction* seed, const Dims& dims);

}  // namespace fusor

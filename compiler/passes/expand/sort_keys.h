// What sorts and selections share.
#pragma once

#include "ir/builder.h"

namespace fusor {

// A u32 that ascends in the order of the comparison, for keys of up to 32 bits.
Instruction* OrderedBits(Builder& b, Instruction* key, const Comparison& comparison);

// Result [row, i, ...] is x[row, positions[row, i], ...].
Instruction* TakeFromRows(Builder& b, Instruction* x, Instruction* positions);

}  // namespace fusor

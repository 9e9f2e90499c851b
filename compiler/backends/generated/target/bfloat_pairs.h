#pragma once

#include "llvm/IR/Function.h"

namespace fusor {

// Widens each pair of bf16s from its word, by one shift and one mask. LLVM would first take the
// pair apart, and round its halves one by one, on the unit that also has the exponentials.
// Run it after the optimizer, which needs to see the conversions.
void WidenBfloatPairs(llvm::Function& function);

}  // namespace fusor

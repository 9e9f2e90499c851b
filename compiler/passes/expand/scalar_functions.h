// The functions that maps, folds and sorts call.

#pragma once

#include "ir/builder.h"

namespace fusor {

// The first instruction that is not elementwise work on scalars, or null if there is none.
const Instruction* FindNonScalarWork(const Computation& function);

// Copies a function that has only such work, with arrays of the same dimensions for its
// parameters. Returns the array that each of its instructions becomes.
InstructionMap<Instruction*> SpreadOverArrays(Builder& b, const Computation& function,
                                              const Arrays& arguments);
// Returns just its results.
Arrays ApplyToArrays(Builder& b, const Computation& function, const Arrays& arguments);

}  // namespace fusor

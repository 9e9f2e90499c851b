// Batch norm in primitives. Statistics and arithmetic are in f32 for 16-bit data, and the variance
// is the biased one, from deviations about the mean.
#pragma once

#include "ir/builder.h"

namespace fusor {

// Builds what a batch-norm-inference, -training or -grad instruction computes.
Instruction* ExpandBatchNorm(Builder& b, const Instruction& op);

// 1 / sqrt(variance + epsilon). It undoes a variance spelled as `inverse ^ -2`, with no epsilon.
Instruction* InverseDeviation(Builder& b, Instruction* variance, double epsilon);

}  // namespace fusor

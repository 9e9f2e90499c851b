// Which tap of a max pool's window gets the gradient: the first maximum, or else the last NaN.
#pragma once

#include "ir/builder.h"

namespace fusor {

// For select-and-scatter: whether the best so far stays ahead of the next.
Computation* MaxPoolSelect(Builder& b, Type type);

// Whether `select` is that function, or HLO's usual one, which differs only where there are NaNs.
bool SelectsFirstMaximum(const Computation& select);

}  // namespace fusor

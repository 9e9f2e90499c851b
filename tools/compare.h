#pragma once

#include "ir/literal.h"

namespace fusor {

// Fails with the first element that is off. Integers, NaNs and infinities must match exactly.
// Floats may differ by their type's tolerance, relative to the element plus the array's root mean
// square, since a sum that cancels has the error of its terms.
absl::Status CompareArrays(absl::Span<const Literal> actual, absl::Span<const Literal> expected);

}  // namespace fusor

#pragma once

#include "ir/module.h"

namespace fusor {

// HLO has only natural logarithms and exponentials, so frameworks scale them for other bases, and
// log2(8192) comes out below 13. This finds those spellings, and puts the functions back.
absl::StatusOr<bool> RestoreLogarithmBases(Module& module);

}  // namespace fusor

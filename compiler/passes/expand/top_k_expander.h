#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces topk by sorts. A long row is read once to find the k chunks with the best elements, and
// only those chunks are sorted. Ties go by position.
absl::StatusOr<bool> ExpandTopK(Module& module);

}  // namespace fusor

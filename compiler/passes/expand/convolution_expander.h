#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// Replaces each convolution by a dot of its kernel with its input's windows. Those are only an
// index map, and are never stored.
absl::StatusOr<bool> ExpandConvolutions(Module& module);

}  // namespace fusor

#pragma once

#include "ir/module.h"

namespace fusor {

// Keeps each array of a packed type as u8. An op that needs its values unpacks them, computes in a
// wider type and packs its result. Calls and resizing bitcasts must have been expanded.
absl::StatusOr<bool> UnpackNarrowTypes(Module& module);

}  // namespace fusor

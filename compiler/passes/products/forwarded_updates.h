#pragma once

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace fusor {

// A decoding loop writes one row of a cache, and then multiplies a vector by the whole cache. This
// has the product read the old cache, and select the new row itself. Only the next trip then needs
// the update, and the cache can be loaded before the row is known.
absl::StatusOr<bool> ForwardUpdatesToProducts(Module& module);

}  // namespace fusor

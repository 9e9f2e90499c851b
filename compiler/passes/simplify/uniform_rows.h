#pragma once

#include "ir/module.h"

namespace fusor {

// Spares reductions their loops over values that repeat. An extreme or a logical fold needs one of
// each, as in the check of an expanded index. A row that varies only by where `iota == label` holds
// has two values, so its sum has a formula; a cross entropy's gradient has one over every logit.
absl::StatusOr<bool> ShortenUniformRows(Module& module);

}  // namespace fusor

#pragma once

#include "ir/evaluator/evaluator.h"

namespace fusor {

// What a module means, by the reference evaluator.
absl::StatusOr<Leaves> EvaluateModule(const Module& module, const Leaves& arguments);

}  // namespace fusor

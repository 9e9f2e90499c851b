#pragma once

#include "compiler/fusion/grouping.h"

namespace fusor {

// One group for each matmul and conv, with as many of the ops after it as some backend offers to
// run in the same step for less than they cost apart. Each has one output.
std::vector<Group> GroupProducts(const Computation& computation, const CompileOptions& options);

}  // namespace fusor

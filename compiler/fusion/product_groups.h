#pragma once

#include "compiler/fusion/grouping.h"

namespace fusor {

// One group for each matmul and conv, with as many of the ops after it as a library offers to
// run in the same call for less than they cost apart. Each has one output.
std::vector<Group> GroupProducts(const Computation& computation, const CompileOptions& options);

}  // namespace fusor

// Which of a kernel's outputs can lie where one of its inputs does.
#pragma once

#include <set>
#include <utility>
#include <vector>

#include "compiler/buffers/buffer_assignment.h"

namespace fusor {

// For the kernels that are made to work in place: scatters and sorts.
std::vector<Reuse> ReusesOfKernel(const Computation& fused);

// Pairs of an output and an input, each of whose elements is read only to compute the outputs'
// elements at the same index, that output's among them.
std::set<std::pair<int, int>> ElementwiseOverwrites(const Computation& fused);

}  // namespace fusor

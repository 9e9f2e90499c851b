#pragma once

#include <vector>

#include "ir/module.h"
#include "proto/executable.pb.h"

namespace fusor {

// The calls into cuDNN or cuBLASLt that compute the instruction, the usual winner first. Their
// slices have only sizes.
std::vector<proto::Thunk> LibraryCallsFor(const Instruction& op);

}  // namespace fusor

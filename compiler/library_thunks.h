#pragma once

#include "ir/module.h"
#include "proto/executable.pb.h"

namespace fusor {

// Says in `thunk` which call into cuDNN or cuBLASLt the instruction is.
void ConfigureLibraryCall(const Instruction& op, proto::Thunk& thunk);

}  // namespace fusor

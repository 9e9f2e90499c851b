#pragma once

#include "compiler/backends/generated/target/primitives.h"

namespace fusor {

// Expands any primitive for a GPU of this compute capability (90 for sm_90).
llvm::Value* ExpandToPtx(const PrimitiveCall& call, int capability);

}  // namespace fusor

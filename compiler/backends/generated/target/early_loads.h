#pragma once

#include "compiler/backends/generated/codegen/primitive.h"
#include "llvm/IR/Function.h"

namespace fusor {

// An exact division or square root branches to a slow path, and the assembler starts no load ahead
// of such a branch. This moves the global loads up, so that they are all in flight together. The
// primitives must not have been expanded.
void HoistLoadsOverDivisions(llvm::Function& function, const Primitives& primitives);

}  // namespace fusor

#pragma once

#include "compiler/backends/generated/target/primitives.h"

namespace fusor {

struct PtxTarget {
  // As in 90, for sm_90.
  int capability = 0;
  bool uses_warpgroups = false;
  bool waits_for_stream = false;
};

llvm::Value* ExpandToPtx(const PrimitiveCall& call, const PtxTarget& target);

// Makes the kernel wait for its stream's earlier work, and then let the next kernel be launched.
void WaitForStream(llvm::Function& kernel);

}  // namespace fusor

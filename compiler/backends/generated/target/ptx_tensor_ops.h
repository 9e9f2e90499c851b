#pragma once

#include "compiler/backends/generated/target/primitives.h"

namespace fusor {

llvm::Value* ExpandTensorOp(const PrimitiveCall& call, TensorOp::Kind kind);

}  // namespace fusor

// Replaces the calls to device primitives in a kernel's LLVM.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "compiler/backends/generated/codegen/primitive.h"
#include "llvm/IR/IRBuilder.h"

namespace fusor {

struct PrimitiveCall {
  const Primitive& primitive;
  llvm::SmallVector<llvm::Value*> arguments;
  llvm::Type* result;
  // Positioned at the call.
  llvm::IRBuilder<>& builder;
};

// Replaces each call by what `expand` returns. Null keeps the call; for a void primitive, any
// other value removes it.
void ExpandPrimitives(llvm::Module& module, const Primitives& primitives,
                      absl::FunctionRef<llvm::Value*(const PrimitiveCall&)> expand);

// Plain LLVM, or a call to the host device. Null for a ThreadOp, which is such a call already.
// `math_prefix` goes in front of libm's names.
llvm::Value* ExpandPortably(const PrimitiveCall& call, std::string_view math_prefix);

}  // namespace fusor

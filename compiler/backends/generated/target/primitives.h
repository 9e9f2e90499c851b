// The device primitives: all that a kernel needs beyond arithmetic and control flow. Kernels call
// them as `fusor.<name>`, and each target expands the calls.
//
//   thread_id, block_id, shared_memory, block_barrier, shuffle_xor,
//   cluster_arrive, cluster_wait, cluster_shared, grid_barrier      threads and how they meet
//   load.<policy>.<bytes>[.if], store.<policy>.<bytes>[.if]         global memory
//   mask.<direction>.<type>     compares two pairs of 16-bit floats; gives all ones where true
//   opaque                      its argument, hidden from the optimizer
//   divide, sqrt, exp2          f32, within 2 ulp; exp2 may flush a subnormal result
//   normal_sqrt, normal_rsqrt, normal_inverse      the same, for arguments that are not subnormal
//   math.<function>             libm's or libdevice's
#pragma once

#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "llvm/IR/IRBuilder.h"

namespace fusor {

struct PrimitiveCall {
  // The name's parts, after `fusor`.
  std::vector<std::string_view> name;
  llvm::SmallVector<llvm::Value*> arguments;
  llvm::Type* result;
  // Positioned at the call.
  llvm::IRBuilder<>& builder;
};

// Replaces each call by what `expand` returns. Null keeps the call; for a void primitive, any
// other value removes it.
void ExpandPrimitives(llvm::Module& module,
                      absl::FunctionRef<llvm::Value*(const PrimitiveCall&)> expand);

// Plain LLVM for the primitives that have a meaning on one thread; null for the others.
// `math_prefix` goes in front of libm's names.
llvm::Value* ExpandPortably(const PrimitiveCall& call, std::string_view math_prefix);

}  // namespace fusor

#pragma once

#include <memory>

#include "compiler/backends/generated/codegen/kernel_builder.h"
#include "proto/executable.pb.h"

namespace fusor {

struct EmittedKernel {
  // Has `count` blocks after those of the launch so far run `body`, with their number from 0.
  void InNextBlocks(int64_t count, absl::FunctionRef<void(Value)> body) const {
    KernelBuilder& b = *builder;
    const Value block = b.Sub(b.BlockId(), b.Integer(Type::kS32, launch.blocks()));
    b.If(b.Compare(Direction::kLt, b.Bitcast(block, Type::kU32), b.Integer(Type::kU32, count)),
         [&] { body(block); });
  }

  // Owns the MLIR.
  std::unique_ptr<KernelBuilder> builder;
  proto::LaunchShape launch;
  // The registers must leave room for this many blocks on a multiprocessor; 0 leaves it open.
  int resident_blocks = 0;
  // Such a kernel runs on sm_90 alone, and its shared memory must start where the swizzle does.
  bool uses_warpgroups = false;
  // A cooperative kernel takes these two buffers after its outputs.
  int64_t scratch_bytes = 0;
  int64_t barrier_bytes = 0;
};

}  // namespace fusor

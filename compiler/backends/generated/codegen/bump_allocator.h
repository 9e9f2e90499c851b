#pragma once

#include "compiler/backends/generated/codegen/kernel_builder.h"
#include "compiler/index/chunks.h"
#include "support/arithmetic.h"

namespace fusor {

// Hands out arrays from one buffer.
class BumpAllocator {
 public:
  explicit BumpAllocator(Pointer base) : base_(base) {}

  Pointer Allocate(KernelBuilder& b, Type type, int64_t count) {
    const Pointer array = b.Offset(base_, Type::kU8, b.Integer(Type::kS64, bytes_));
    bytes_ += RoundUp(count * ByteWidth(type), kMaxChunkBytes);
    return array;
  }
  int64_t bytes() const { return bytes_; }

 private:
  Pointer base_;
  int64_t bytes_ = 0;
};

}  // namespace fusor

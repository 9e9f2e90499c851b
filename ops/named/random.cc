// Random numbers that are a function of a seed.

#include "ops/random.h"

#include "ops/op_call.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

absl::StatusOr<Arrays> Draw(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"seed"}));
  RETURN_IF_ERROR(call.Expect(0, {Type::kS64, {}}));
  const int64_t count = call.Integer("count", {}, 0, kMaxElements);
  return Arrays{RandomBits(call.builder(), call[0], {count})};
}

const OpRegistration kRandomBits("random_bits", Draw);

}  // namespace

// The seed's low half is the key, and its high half picks a range of counters.
Instruction* RandomBits(Builder& b, Instruction* seed, const Dims& dims) {
  const Shape flat(Type::kU64, {Product(dims)});
  // Kernels that differ only in where their seeds come from are then one kernel.
  Instruction* key = b.Bitcast(b.Unary(Opcode::kOptimizationBarrier, seed), Type::kU64);
  Instruction* first = b.Binary(Opcode::kAnd, key, -(int64_t{1} << 32));
  Instruction* counters =
      b.Binary(Opcode::kXor, b.Broadcast(first, flat.dims(), {}), b.Iota(flat, 0));
  return b.Reshape(b.Binary(Opcode::kPhilox, counters, b.Broadcast(key, flat.dims(), {})), dims);
}

}  // namespace fusor

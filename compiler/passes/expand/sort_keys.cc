#include "compiler/passes/expand/sort_keys.h"

namespace fusor {

using enum Opcode;
using enum Direction;

Instruction* OrderedBits(Builder& b, Instruction* key, const Comparison& comparison) {
  if (IsFloat(key->type())) {
    if (!comparison.total_order)
      key = b.Select(b.Compare(kEq, key, int64_t{0}), b.Splat(key->shape, 0), key);
    key = b.Convert(b.Bitcast(key, IntegerOfWidth(ByteWidth(key->type()), true)), Type::kS32);
    key = b.Select(b.Compare(kLt, key, int64_t{0}), b.Binary(kXor, key, INT32_MAX), key);
  }
  Instruction* bits = b.Convert(key, Type::kU32);
  if (IsSigned(key->type())) bits = b.Binary(kXor, bits, int64_t{1} << 31);
  return comparison.direction == kGt || comparison.direction == kGe ? b.Unary(kNot, bits) : bits;
}

Instruction* TakeFromRows(Builder& b, Instruction* x, Instruction* positions) {
  Indexing within_rows{.window = OtherDimensions(x->shape.rank(), {0, 1}),
                       .collapsed = {1},
                       .indexed = {1},
                       .vector_dimension = 2,
                       .operand_batch = {0},
                       .index_batch = {0},
                       .sizes = x->dims()};
  within_rows.sizes[0] = within_rows.sizes[1] = 1;
  return b.Emit({kGather, {}, {x, positions}, within_rows});
}

}  // namespace fusor

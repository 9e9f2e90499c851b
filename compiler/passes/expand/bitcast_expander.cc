#include "compiler/passes/expand/bitcast_expander.h"

#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

Type BitsOf(Type type) { return IntegerOfBits(BitWidth(type), false); }

// For an array whose last dimension lists the parts of wide elements: where each part lies.
Instruction* PartShifts(Builder& b, const Shape& parts, Type wide) {
  return b.Binary(kMultiply, b.Iota(parts.WithType(wide), parts.rank() - 1),
                  BitWidth(parts.type()));
}

Instruction* Split(Builder& b, Instruction* bits, const Shape& parts) {
  Instruction* repeated = b.Broadcast(bits, parts.dims(), OtherDimensions(bits->shape.rank(), {}));
  return b.Convert(b.Binary(kShiftRightLogical, repeated, PartShifts(b, parts, bits->type())),
                   BitsOf(parts.type()));
}

Instruction* Join(Builder& b, Instruction* parts, const Shape& whole) {
  const Type wide = BitsOf(whole.type());
  Instruction* shifted =
      b.Binary(kShiftLeft, b.Convert(parts, wide), PartShifts(b, parts->shape, wide));
  Instruction* joined = b.Splat(whole.WithType(wide), 0);
  for (int64_t i = 0; i < parts->dims().back(); ++i) {
    joined = b.Binary(kOr, joined,
                      b.Reshape(b.SliceAlong(shifted, whole.rank(), {i, i + 1}), whole.dims()));
  }
  return joined;
}

}  // namespace

absl::StatusOr<bool> ExpandResizingBitcasts(Module& module) {
  return RewriteAll(module, [](Instruction& op, Builder& b) -> Instruction* {
    if (!op.Is(kBitcastConvert) || op.dims() == op.operand(0)->dims()) return nullptr;
    Instruction* bits = b.Bitcast(op.operand(0), BitsOf(op.operand(0)->type()));
    const bool splits = op.shape.rank() > bits->shape.rank();
    return b.Bitcast(splits ? Split(b, bits, op.shape) : Join(b, bits, op.shape), op.type());
  });
}

}  // namespace fusor

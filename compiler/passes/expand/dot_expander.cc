#include "compiler/passes/expand/dot_expander.h"

#include "compiler/passes/pass.h"
#include "compiler/passes/products/products.h"

namespace fusor {
namespace {

Instruction* ExpandDot(const Instruction& op, Builder& b) {
  const Matrices left(op, 0);
  const Matrices right(op, 1);
  // The sum runs the way that the larger operand lies, so that it is read in order.
  const Matrices& larger = left.array->shape.count() >= right.array->shape.count() ? left : right;
  const bool sums_last = larger.MinorIsContracted();
  const int64_t summed = sums_last ? 3 : 1;
  Dims dims = {left.Size(left.batch), left.Size(left.free), right.Size(right.free)};
  dims.insert(dims.begin() + summed, left.Size(left.contracted));
  const Dims kept = OtherDimensions(4, {summed});
  const auto spread = [&](const Matrices& operand, int64_t lacking) {
    return b.Broadcast(operand.Arrange(b, SumType(op), sums_last), dims,
                       OtherDimensions(4, {lacking}));
  };
  Instruction* factor = spread(left, kept[2]);
  Instruction* sums = b.Sum(b.Mul(factor, spread(right, kept[1])), {summed});
  return b.Convert(b.Reshape(sums, op.dims()), op.type());
}

}  // namespace

absl::StatusOr<bool> ExpandDots(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) {
    return op.Is(Opcode::kDot) ? ExpandDot(op, b) : nullptr;
  });
}

}  // namespace fusor

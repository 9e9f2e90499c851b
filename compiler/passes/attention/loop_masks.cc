#include "compiler/passes/attention/loop_masks.h"

#include "absl/algorithm/container.h"
#include "compiler/passes/attention/scores.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

// Whether it is a few cheap steps from constants and positions.
bool IsLikeAMask(const Instruction& op, int& steps_left) {
  constexpr std::array kCheap = {kAdd,      kAnd, kCompare, kConstant, kConvert, kIota,
                                 kMultiply, kNot, kOr,      kSelect,   kSubtract};
  --steps_left;
  return steps_left >= 0 &&
         (op.kind() == OpKind::kMovement || absl::c_linear_search(kCheap, op.opcode)) &&
         absl::c_all_of(op.operands, [&](auto* x) { return IsLikeAMask(*x, steps_left); });
}

Instruction* CopyOf(const Instruction& op, Builder& b) {
  Arrays operands;
  for (const Instruction* operand : op.operands) operands.push_back(CopyOf(*operand, b));
  return b.Clone(op, operands);
}

// The positions of the loop's state that have masks, which never change.
Dims FindMasks(const Instruction& loop) {
  const Computation& body = *loop.callees[0];
  Dims masks;
  if (!loop.operand(0)->Is(kTuple) || !body.root()->Is(kTuple) ||
      absl::c_none_of(body.instructions(), [](auto* op) { return Scores::Of(op).has_value(); }))
    return masks;
  for (int64_t i = 0; i < std::ssize(body.root()->operands); ++i) {
    const Instruction& next = *body.root()->operand(i);
    int steps_left = 64;
    if (next.Is(kGetTupleElement) && next.operand(0)->Is(kParameter) && next.position() == i &&
        next.shape.rank() >= 2 && IsLikeAMask(*loop.operand(0)->operand(i), steps_left))
      masks.push_back(i);
  }
  return masks;
}

Instruction* Sink(Instruction& loop, Builder& b) {
  const Dims masks = loop.Is(kWhile) ? FindMasks(loop) : Dims();
  if (masks.empty()) return nullptr;
  const Arrays& start = loop.operand(0)->operands;
  const Dims others = OtherDimensions(static_cast<int>(start.size()), masks);
  const auto whole = [&](Builder& inner, Instruction* rest) {
    Arrays state = start;
    for (const int64_t i : masks) state[i] = CopyOf(*start[i], inner);
    for (int64_t i = 0; i < std::ssize(others); ++i) state[others[i]] = inner.Element(rest, i);
    return inner.Tuple(state);
  };
  Instruction* rest = b.Tuple(Pick(start, others));
  Computation* body = b.Function("step", {rest->shape}, [&](Builder& inner, const Arrays& in) {
    return inner.Tuple(
        Pick(inner.Inline(*loop.callees[0], {whole(inner, in[0])})->operands, others));
  });
  Computation* test = b.Function("goes_on", {rest->shape}, [&](Builder& inner, const Arrays& in) {
    return inner.Inline(*loop.callees[1], {whole(inner, in[0])});
  });
  return whole(b, b.Emit({kWhile, {}, {rest}, {}, {body, test}}));
}

}  // namespace

absl::StatusOr<bool> SinkMasksIntoLoops(Module& module) { return RewriteScheduled(module, Sink); }

}  // namespace fusor

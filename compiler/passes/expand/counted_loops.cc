#include "compiler/passes/expand/counted_loops.h"

#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

// Which element of the loop's state this is, in its body or its condition.
std::optional<int64_t> StateElement(const Instruction& op) {
  if (op.Is(kGetTupleElement) && op.operand(0)->Is(kParameter)) return op.position();
  return std::nullopt;
}

// The value of a scalar in the loop's body or condition, if it is the same on every trip.
std::optional<Scalar> ConstantIn(const Instruction& loop, const Instruction& op) {
  const std::optional<int64_t> element = StateElement(op);
  if (!element) return AsSplat(op);
  if (StateElement(*loop.callees[0]->root()->operand(*element)) != element) return std::nullopt;
  return AsSplat(*loop.operand(0)->operand(*element));
}

}  // namespace

std::optional<int64_t> CountTrips(const Instruction& loop) {
  const Instruction& next = *loop.callees[0]->root();
  const Instruction& test = *loop.callees[1]->root();
  if (!loop.operand(0)->Is(kTuple) || !next.Is(kTuple) || !test.Is(kCompare) ||
      test.get<Comparison>().direction != Direction::kLt || !IsSigned(test.operand(0)->type())) {
    return std::nullopt;
  }
  const std::optional<int64_t> counter = StateElement(*test.operand(0));
  if (!counter) return std::nullopt;
  const Instruction& increment = *next.operand(*counter);
  if (!increment.Is(kAdd) || StateElement(*increment.operand(0)) != counter) return std::nullopt;

  const std::optional<Scalar> start = AsSplat(*loop.operand(0)->operand(*counter));
  const std::optional<Scalar> step = ConstantIn(loop, *increment.operand(1));
  const std::optional<Scalar> limit = ConstantIn(loop, *test.operand(1));
  // With a longer step the counter could wrap around past the limit.
  if (!start || !step || !limit || step->integer != 1) return std::nullopt;
  int64_t trips = 0;
  if (__builtin_sub_overflow(limit->integer, start->integer, &trips)) return std::nullopt;
  return std::max<int64_t>(trips, 0);
}

absl::StatusOr<bool> FindTripCounts(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder&) -> Instruction* {
    const std::optional<int64_t> trips = op.Is(kWhile) ? CountTrips(op) : std::nullopt;
    if (!trips) return nullptr;
    op.attributes = TripCount{*trips};
    return &op;
  });
}

}  // namespace fusor

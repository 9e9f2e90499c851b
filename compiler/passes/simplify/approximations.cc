#include "compiler/passes/simplify/approximations.h"

#include <ranges>

#include "absl/algorithm/container.h"

namespace fusor {
namespace {

using enum Opcode;
using Users = InstructionMap<std::vector<Instruction*>>;

// What becomes of the last few bits of an f32, from the least to the most that can show.
enum class Fate : uint8_t {
  kRoundedOffNext,
  // After arithmetic in which a small error stays small.
  kRoundedOffLater,
  kSeen,
};

bool HasSteps(const Instruction& op) {
  constexpr std::array kStepped = {
      kCeil, kFloor, kReducePrecision, kRemainder, kRoundToEven, kRoundAwayFromZero, kSign};
  return !IsFloat(op.type()) || absl::c_linear_search(kStepped, op.opcode);
}

// The fate of an operand of `user`, whose own result has `next`.
Fate FateIn(const Instruction& user, Fate next) {
  if (user.kind() == OpKind::kMovement || user.kind() == OpKind::kLookup || user.Is(kSelect))
    return next;
  const bool is_plain_fold =
      (user.Is(kReduce) || user.Is(kReduceWindow)) && AsBinaryOpcode(*user.callees[0]);
  if (!(IsElementwise(user.opcode) || is_plain_fold || user.Is(kMoments)) || HasSteps(user))
    return Fate::kSeen;
  return user.Is(kConvert) ? next : std::max(next, Fate::kRoundedOffLater);
}

// 1 / (1 + exp(x)), which is how JAX and PyTorch's gradients spell a logistic.
bool SpellsLogistic(const Instruction& op) {
  if (!op.Is(kDivide) || !IsSplatOf(op.operand(0), 1) || !op.operand(1)->Is(kAdd)) return false;
  const Instruction* x = op.operand(1)->operand(0);
  const Instruction* y = op.operand(1)->operand(1);
  return (IsSplatOf(x, 1) && y->Is(kExp)) || (x->Is(kExp) && IsSplatOf(y, 1));
}

// If so, as in GELU and its gradient, the relative error of a small value does not show.
bool IsOnlySetAgainstOne(const Instruction* op, const Users& users) {
  return !users.at(op).empty() && absl::c_all_of(users.at(op), [&](const Instruction* user) {
    if (user->Is(kMultiply))
      return op->Is(kTanh) && user->operand(0) == user->operand(1) &&
             IsOnlySetAgainstOne(user, users);
    return (user->Is(kAdd) || user->Is(kSubtract)) &&
           (IsSplatOf(user->operand(0), 1) || IsSplatOf(user->operand(1), 1));
  });
}

bool MayApproximate(const Instruction& op, Fate fate, const Users& users) {
  if (op.Is(kErf) || op.Is(kTanh)) return fate != Fate::kSeen && IsOnlySetAgainstOne(&op, users);
  if (op.Is(kExp) || op.Is(kLogistic) || SpellsLogistic(op)) return fate != Fate::kSeen;
  if (op.Is(kDivide)) return fate == Fate::kRoundedOffNext;
  if (!op.Is(kPower)) return false;
  // The power in a normalization only scales other values.
  const auto scales = [](const Instruction* user) {
    return user->Is(kMultiply) || user->Is(kDivide);
  };
  return fate != Fate::kSeen || (!users.at(&op).empty() && absl::c_all_of(users.at(&op), scales));
}

}  // namespace

absl::StatusOr<bool> MarkApproximations(Module& module) {
  bool changed = false;
  for (const Computation* computation : module.ScheduledComputations()) {
    const auto users = UsersOf(*computation);
    InstructionMap<Fate> fates = {{computation->root(), Fate::kSeen}};
    for (Instruction* op : computation->instructions() | std::views::reverse) {
      const Type type = op->shape.is_tuple() ? Type::kPred : op->type();
      const Fate fate = IsNarrowFloat(type) ? Fate::kRoundedOffNext : fates[op];
      for (const Instruction* operand : op->operands)
        fates[operand] = std::max(fates[operand], FateIn(*op, fate));
      if (AccumulatorType(type) != Type::kF32 || !MayApproximate(*op, fate, users)) continue;
      op->attributes = Approximate{};
      changed = true;
    }
  }
  return changed;
}

}  // namespace fusor

#include "compiler/passes/simplify/logarithm_bases.h"

#include <cmath>
#include <numbers>

#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

// Older JAX leaves the logarithm of the base to the compiler.
std::optional<double> NumberIn(const Instruction* op) {
  while (op->Is(kBroadcast)) op = op->operand(0);
  const std::optional<Scalar> value = AsSplat(op->Is(kLog) ? *op->operand(0) : *op);
  if (!value) return std::nullopt;
  return op->Is(kLog) ? std::log(value->real) : value->real;
}

// If `op` is x times `factor`, or x over its inverse, returns x.
Instruction* Unscaled(const Instruction& op, double factor) {
  const auto holds = [&](int side, double wanted) {
    const std::optional<double> number = NumberIn(op.operand(side));
    const double rounding = op.type() == Type::kF32 ? 0x1p-24 : 0x1p-51;
    return number && std::abs(*number / wanted - 1) <= rounding;
  };
  if (op.Is(kDivide)) return holds(1, 1 / factor) ? op.operand(0) : nullptr;
  if (!op.Is(kMultiply)) return nullptr;
  return holds(1, factor) ? op.operand(0) : holds(0, factor) ? op.operand(1) : nullptr;
}

Instruction* Restore(Instruction& op, Builder& b) {
  // With 16 bits, the factor is too rough to tell what was meant.
  if (!IsElementwise(op.opcode) || !IsFloat(op.type()) || IsNarrowFloat(op.type())) return nullptr;
  if (op.Is(kPower) && NumberIn(op.operand(0)) == 2) return b.Unary(kExp2, op.operand(1));
  if (op.Is(kExp)) {
    Instruction* x = Unscaled(*op.operand(0), std::numbers::ln2);
    return x != nullptr ? b.Unary(kExp2, x) : nullptr;
  }
  for (const auto& [function, factor] :
       {std::pair(kLog2, std::numbers::log2e), {kLog10, std::numbers::log10e}}) {
    const Instruction* natural = Unscaled(op, factor);
    if (natural != nullptr && natural->Is(kLog)) return b.Unary(function, natural->operand(0));
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<bool> RestoreLogarithmBases(Module& module) { return RewriteAll(module, Restore); }

}  // namespace fusor

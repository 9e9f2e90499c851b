#include "compiler/passes/products/affine_folding.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/products.h"

namespace fusor {
namespace {

using enum Opcode;

// The type of the weights, and of the bias beside them.
Type OperandType(const Instruction& product) { return product.operand(0)->type(); }

bool OnlyMoves(const Instruction* op) { return op->Is(kReshape) || op->Is(kTranspose); }

const Instruction* Unmoved(const Instruction* op) {
  while (OnlyMoves(op)) op = op->operand(0);
  return op;
}

// Only if that adds no rounding to 16 bits, and cannot leave the short range of f16.
bool CanScaleWeights(const Instruction& product) {
  const Instruction* weights = Unmoved(product.operand(1));
  return product.operand(1)->type() == Type::kF32 ||
         (weights->type() == Type::kBF16 && weights->Is(kConvert) &&
          weights->operand(0)->type() == Type::kF32);
}

bool IsModerateConstant(const Instruction* op) {
  if (!op->Is(kConstant)) return false;
  for (int64_t i = 0; i < op->shape.count(); ++i) {
    const double size = std::abs(op->get<Literal>().GetNumber(i));
    if (!(size >= 0x1p-32 && size <= 0x1p32)) return false;
  }
  return true;
}

// Whether it is 1 / sqrt(variance + epsilon), perhaps times a learned scale.
bool IsInverseDeviation(const Instruction* op, bool may_be_scaled = true) {
  while (OnlyMoves(op) || op->Is(kConvert)) op = op->operand(0);
  if (op->Is(kMultiply) && may_be_scaled)
    return IsInverseDeviation(op->operand(0), false) || IsInverseDeviation(op->operand(1), false);
  if (op->Is(kDivide) && may_be_scaled && op->operand(1)->Is(kSqrt)) {
    op = op->operand(1);
  } else if (!op->Is(kRsqrt)) {
    return false;
  }
  return op->operand(0)->Is(kAdd) && absl::c_any_of(op->operand(0)->operands, [](auto* term) {
           return AsSplat(*term) && AsSplat(*term)->real > 0;
         });
}

// The scales and shifts after a product, each with one value for each column or one for all.
struct Chain {
  struct Step {
    // The values, from before they were broadcast.
    Instruction* values() const { return op->operand(operand)->operand(0); }

    const Instruction* op;
    int operand;
  };

  bool Has(absl::FunctionRef<bool(const Step&)> test) const { return absl::c_any_of(steps, test); }
  bool Scales() const {
    return Has([](const Step& step) { return step.op->Is(kMultiply); });
  }

  const Instruction* product;
  std::vector<Step> steps;
};

class ChainFinder {
 public:
  explicit ChainFinder(const Computation& computation)
      : computation_(computation), users_(UsersOf(computation)) {}

  // With no steps if there is nothing to gain.
  Chain Find(const Instruction* product) const {
    Chain chain{product};
    for (const Instruction* last = product; const Instruction* op = NextOf(last); last = op) {
      if (KeepsColumns(*op, *product)) continue;
      const Chain::Step step = {op, op->operand(0) == last ? 1 : 0};
      if (!CanFold(chain, step)) break;
      chain.steps.push_back(step);
    }
    return IsWorthFolding(chain) ? chain : Chain{product};
  }

 private:
  // Its only user, or null.
  const Instruction* NextOf(const Instruction* op) const {
    return op == computation_.root() || users_.at(op).size() != 1 ? nullptr : users_.at(op)[0];
  }

  static bool KeepsColumns(const Instruction& op, const Instruction& product) {
    if (op.Is(kConvert)) return op.type() == Type::kF32 || op.type() == OperandType(product);
    return op.Is(kReshape) && op.shape.rank() > 0 && op.dims().back() == product.dims().back();
  }

  static bool CanFold(const Chain& chain, const Chain::Step& step) {
    const Instruction& op = *step.op;
    const bool shifts = op.Is(kAdd) || (op.Is(kSubtract) && step.operand == 1);
    if (!shifts && !(op.Is(kMultiply) && CanScaleWeights(*chain.product))) return false;
    const Instruction& other = *op.operand(step.operand);
    if (!other.Is(kBroadcast) || !IsAlongLastDimension(other)) return false;
    // The bias is rounded to the weights' type. f16 might overflow, and f32 sums ask for better.
    const Type type = OperandType(*chain.product);
    if (type != Type::kF16 && type == chain.product->type()) return true;
    return chain.steps.empty() && Unwidened(step.values())->type() == type;
  }

  bool IsWorthFolding(const Chain& chain) const {
    if (chain.steps.empty()) return false;
    const Instruction& product = *chain.product;
    const bool is_lone_bias = chain.steps.size() == 1 && chain.steps[0].op->Is(kAdd) &&
                              (chain.steps[0].values()->type() == OperandType(product) ||
                               Unwidened(chain.steps[0].values())->type() == OperandType(product));
    const bool has_scalar_bias = chain.Has([](const auto& step) {
      return !step.op->Is(kMultiply);
    }) && !chain.Has([](const auto& step) { return step.values()->shape.count() > 1; });
    const Instruction* stored = WhereStored(chain);
    if (is_lone_bias || has_scalar_bias || stored == nullptr) return false;
    const Instruction* weights = product.operand(1);
    const bool needs_kernel = chain.Scales() && !Unmoved(weights)->Is(kConvert);
    return (!needs_kernel || weights->shape.bytes() < stored->shape.bytes()) &&
           KeepsInfinities(chain, stored);
  }

  // The first array to be stored after the chain, past residuals and a ReLU. If there is none, some
  // kernel does the chain's work on its way, at no cost.
  const Instruction* WhereStored(const Chain& chain) const {
    const Instruction* op = chain.steps.back().op;
    while (op->type() != OperandType(*chain.product) || !IsStored(op)) {
      op = NextOf(op);
      if (op == nullptr || !(KeepsColumns(*op, *chain.product) || op->Is(kAdd) || op->Is(kMaximum)))
        return nullptr;
    }
    return op;
  }

  bool IsStored(const Instruction* op) const { return IsStoredWhole(op, computation_, users_); }

  bool IsResult(const Instruction* op) const {
    return op == computation_.root() || absl::c_any_of(users_.at(op), [&](const Instruction* user) {
             return user->Is(kTuple) || (OnlyMoves(user) && IsResult(user));
           });
  }

  // An infinite scale in the weights makes NaN of what would be an infinity. That is left to a
  // batch norm between layers, whose next product sums its infinities to NaN in any case.
  bool KeepsInfinities(const Chain& chain, const Instruction* stored) const {
    const auto scales_freely = [](const Chain::Step& step) {
      return step.op->Is(kMultiply) && !IsModerateConstant(step.values());
    };
    const auto normalizes = [](const Chain::Step& step) {
      return step.op->Is(kMultiply) && IsInverseDeviation(step.values());
    };
    return !chain.Has(scales_freely) || (chain.Has(normalizes) && !IsResult(stored));
  }

  const Computation& computation_;
  InstructionMap<std::vector<Instruction*>> users_;
};

Instruction* BeforeRounding(Instruction* weights, Builder& b) {
  if (weights->type() == Type::kF32) return weights;
  return OnlyMoves(weights) ? b.Clone(*weights, {BeforeRounding(weights->operand(0), b)})
                            : weights->operand(0);
}

Instruction* ScaleWeights(const Instruction& product, Instruction* scale, Builder& b) {
  Instruction* weights = product.operand(1);
  const int64_t columns = product.Is(kMatmul) ? 3 - product.get<Dot>().contracting[1][0] : 0;
  return b.Convert(
      b.Mul(BeforeRounding(weights, b), b.Broadcast(scale, weights->dims(), {columns})),
      weights->type());
}

Instruction* Fold(const Chain& chain, Builder& b) {
  const int64_t columns = chain.product->dims().back();
  Instruction* scale = nullptr;
  Instruction* bias = nullptr;
  for (const Chain::Step& step : chain.steps) {
    Instruction* value = Unwidened(step.values());
    value = value->shape.count() == columns ? b.Reshape(value, {columns})
                                            : b.Broadcast(b.Reshape(value, {}), {columns}, {});
    value = b.Convert(value, Type::kF32);
    if (step.op->Is(kMultiply)) {
      scale = scale != nullptr ? b.Mul(scale, value) : value;
      if (bias != nullptr) bias = b.Mul(bias, value);
      continue;
    }
    if (step.op->Is(kSubtract)) value = b.Unary(kNegate, value);
    bias = bias != nullptr ? b.Add(bias, value) : value;
  }
  const Instruction& product = *chain.product;
  const Shape& shape = chain.steps.back().op->shape;
  Instruction* weights = scale != nullptr ? ScaleWeights(product, scale, b) : product.operand(1);
  Instruction* y = b.Convert(
      b.Reshape(b.Clone(product, {product.operand(0), weights}), shape.dims()), shape.type());
  if (bias == nullptr) return y;
  bias = b.Convert(b.Convert(bias, OperandType(product)), shape.type());
  return b.Add(y, b.Broadcast(bias, shape.dims(), {shape.rank() - 1}));
}

}  // namespace

absl::StatusOr<bool> FoldAffineSteps(Module& module) {
  InstructionMap<Chain> chain_ending_in;
  for (const Computation* computation : module.ScheduledComputations()) {
    const ChainFinder finder(*computation);
    for (const Instruction* op : computation->instructions()) {
      if (!TakesEpilogue(*op)) continue;
      const Chain chain = finder.Find(op);
      if (!chain.steps.empty()) chain_ending_in.emplace(chain.steps.back().op, chain);
    }
  }
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    const auto found = chain_ending_in.find(&op);
    return found != chain_ending_in.end() ? Fold(found->second, b) : nullptr;
  });
}

}  // namespace fusor

#include "compiler/fusion/epilogues.h"

#include <cmath>
#include <ranges>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "compiler/backends/costs.h"
#include "compiler/passes/pass.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

// The type of a call with an epilogue, and of all that it reads.
Type CallType(const Instruction& product) { return product.operand(0)->type(); }
bool Widens(const Instruction& product) { return product.type() != CallType(product); }

bool TakesEpilogue(const Instruction& op) {
  if (op.Is(kCublasMatmul)) return op.type() != Type::kF64;
  if (!op.Is(kCudnnConvolution)) return false;
  const auto& conv = op.get<CudnnConvolution>();
  return conv.result == CudnnConvolution::Result::kY && conv.is_adaptable;
}

bool OnlyMoves(const Instruction* op) { return op->Is(kReshape) || op->Is(kTranspose); }

const Instruction* Unmoved(const Instruction* op) {
  while (OnlyMoves(op)) op = op->operand(0);
  return op;
}

// The same elements in the same order, from before they were widened to f32.
Instruction* Unwidened(Instruction* op) {
  Instruction* source = op;
  while (source->Is(kReshape)) source = source->operand(0);
  const bool widens = source->Is(kConvert) && source->type() == Type::kF32 &&
                      IsNarrowFloat(source->operand(0)->type());
  return widens ? source->operand(0) : op;
}

bool IsOfType(Instruction* op, Type type) {
  return op->type() == type || Unwidened(op)->type() == type;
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

// The instructions after a product that its epilogue can stand for.
struct Chain {
  // With one value for each column, or one for all.
  struct Step {
    const Instruction* op;
    int operand;
  };

  Instruction* Residual() const {
    Instruction* term = residual.op->operand(residual.operand);
    return term->type() == CallType(*product) ? term : Unwidened(term);
  }

  const Instruction* product;
  const Instruction* end = product;
  Epilogue epilogue;
  bool scales = false;
  // Whether it scales by values that only a run knows, and whether those are a batch norm's.
  bool scales_freely = false;
  bool normalizes = false;
  // Whether some kernel has to be launched for it, unless the library does its work.
  bool is_stored = false;
  std::vector<Step> affine;
  Step residual = {};
};

class ChainFinder {
 public:
  explicit ChainFinder(const Computation& computation)
      : computation_(computation), users_(UsersOf(computation)) {}

  // Later layers come first: when two products meet in a sum, the deeper one takes the other as its
  // residual, and then that has to be stored.
  std::vector<Chain> Find() && {
    InstructionMap<int> depths;
    std::vector<const Instruction*> products;
    for (const Instruction* op : computation_.instructions()) {
      int depth = 0;
      for (const Instruction* operand : op->operands) depth = std::max(depth, depths[operand]);
      depths[op] = depth + (op->kind() == OpKind::kLibrary ? 1 : 0);
      if (TakesEpilogue(*op)) products.push_back(op);
    }
    std::ranges::stable_sort(products, std::greater(), [&](auto* op) { return depths[op]; });
    std::vector<Chain> chains;
    for (const Instruction* product : products) {
      const Chain chain = Follow(product);
      if (chain.epilogue == Epilogue{} && !chain.scales && !Widens(*product)) continue;
      if (chain.end == product) continue;
      if (chain.epilogue.residual) {
        claimed_.insert(chain.residual.op);
        residuals_.insert(chain.Residual());
      }
      chains.push_back(chain);
    }
    return chains;
  }

 private:
  // If it were not, some kernel would do the chain's work on the way, at no cost.
  bool IsStored(const Instruction* op) const {
    return op == computation_.root() || residuals_.contains(op) ||
           absl::c_any_of(users_.at(op), [&](const Instruction* user) {
             return user->kind() == OpKind::kLibrary || user->Is(kTuple) ||
                    (user->Is(kReshape) && IsStored(user));
           });
  }

  bool IsResult(const Instruction* op) const {
    return op == computation_.root() || absl::c_any_of(users_.at(op), [&](const Instruction* user) {
             return user->Is(kTuple) || (OnlyMoves(user) && IsResult(user));
           });
  }

  // An infinite scale in the weights makes NaN of what would be an infinity. That is left to a
  // batch norm between layers, whose next product sums its infinities to NaN in any case.
  bool KeepsInfinities(const Chain& chain) const {
    return !chain.scales_freely || (chain.normalizes && !IsResult(chain.end));
  }

  // The longest chain that is worth a call. Rounding f32 sums at once is worth one by itself.
  Chain Follow(const Instruction* product) const {
    Chain best{product};
    for (Chain chain = best; Extend(chain);) {
      if (chain.end->type() != CallType(*product) || !KeepsInfinities(chain)) continue;
      chain.is_stored = IsStored(chain.end);
      if (chain.is_stored || (Widens(*product) && best.end == product)) best = chain;
    }
    return best;
  }

  bool Extend(Chain& chain) const {
    const Instruction* last = chain.end;
    const Type type = CallType(*chain.product);
    if (last == computation_.root() || users_.at(last).size() != 1) return false;
    const Instruction* op = chain.end = users_.at(last)[0];
    if (op->Is(kReshape)) return op->shape.rank() > 0 && op->dims().back() == last->dims().back();
    if (op->Is(kConvert)) return op->type() == Type::kF32 || op->type() == type;
    if (!IsElementwise(op->opcode) || op->operands.size() != 2 || chain.epilogue.relu ||
        op->operand(0) == op->operand(1))
      return false;

    const Chain::Step step = {op, op->operand(0) == last ? 1 : 0};
    const Instruction& other = *op->operand(step.operand);
    Epilogue& has = chain.epilogue;
    if (op->Is(kMaximum)) return has.relu = AsSplat(other) && AsSplat(other)->real == 0;
    if (!other.Is(kBroadcast)) {
      if (!op->Is(kAdd) || has.residual || !IsOfType(op->operand(step.operand), type) ||
          claimed_.contains(op))
        return false;
      chain.residual = step;
      return has.residual = true;
    }
    if (absl::c_any_of(other.dimensions(), [&](int64_t d) {
          return d != other.shape.rank() - 1 && other.dims()[d] > 1;
        }))
      return false;
    // The bias is rounded to the call's type. f16 might overflow, and f32 sums ask for better.
    if ((type == Type::kF16 || Widens(*chain.product)) &&
        (!chain.affine.empty() || !IsOfType(other.operand(0), type)))
      return false;
    chain.affine.push_back(step);
    if (op->Is(kMultiply)) {
      chain.scales_freely |= !IsModerateConstant(other.operand(0));
      chain.normalizes |= IsInverseDeviation(other.operand(0));
      return chain.scales = !has.residual && CanScaleWeights(*chain.product);
    }
    return has.bias = op->Is(kAdd) || (op->Is(kSubtract) && step.operand == 1);
  }

  const Computation& computation_;
  InstructionMap<std::vector<Instruction*>> users_;
  absl::flat_hash_set<const Instruction*> claimed_;
  absl::flat_hash_set<const Instruction*> residuals_;
};

Instruction* BeforeRounding(Instruction* weights, Builder& b) {
  if (weights->type() == Type::kF32) return weights;
  return OnlyMoves(weights) ? b.Clone(*weights, {BeforeRounding(weights->operand(0), b)})
                            : weights->operand(0);
}

// Neither library has a precompiled kernel that scales columns as well as adding a bias.
Instruction* ScaleWeights(const Instruction& product, Instruction* scale, Builder& b) {
  Instruction* weights = product.operand(1);
  const int64_t columns = product.Is(kCublasMatmul) ? 3 - product.get<Dot>().contracting[1][0] : 0;
  return b.Convert(
      b.Mul(BeforeRounding(weights, b), b.Broadcast(scale, weights->dims(), {columns})),
      weights->type());
}

// What fusing saves beyond the library call itself.
double SavedUs(const Chain& chain, const DeviceDescription& device) {
  const auto kernel_us = [&](int64_t bytes) {
    return device.launch_us + static_cast<double>(bytes) / device.bytes_per_us;
  };
  const int64_t rounded_off = chain.product->shape.bytes() - chain.end->shape.bytes();
  if (!chain.is_stored) return static_cast<double>(rounded_off) / device.bytes_per_us;
  const Instruction* weights = chain.product->operand(1);
  const bool needs_kernel = chain.scales && !Unmoved(weights)->Is(kConvert);
  return kernel_us((chain.epilogue.residual ? 3 : 2) * chain.end->shape.bytes() + rounded_off) -
         (needs_kernel ? kernel_us(2 * weights->shape.bytes()) : 0);
}

Instruction* EmitFused(const Chain& chain, Builder& b) {
  const int64_t columns = chain.product->dims().back();
  Instruction* scale = nullptr;
  Instruction* bias = nullptr;
  for (const auto& [op, operand] : chain.affine) {
    Instruction* value = Unwidened(op->operand(operand)->operand(0));
    value = value->shape.count() == columns ? b.Reshape(value, {columns})
                                            : b.Broadcast(b.Reshape(value, {}), {columns}, {});
    // A lone bias is used as it is.
    if (chain.affine.size() > 1 || chain.scales) value = b.Convert(value, Type::kF32);
    if (op->Is(kMultiply)) {
      scale = scale != nullptr ? b.Mul(scale, value) : value;
      if (bias != nullptr) bias = b.Mul(bias, value);
      continue;
    }
    if (op->Is(kSubtract)) value = b.Unary(kNegate, value);
    bias = bias != nullptr ? b.Add(bias, value) : value;
  }
  Instruction fused = *chain.product;
  fused.shape = fused.shape.WithType(CallType(fused));
  (fused.Is(kCublasMatmul) ? std::get<Dot>(fused.attributes).epilogue
                           : std::get<CudnnConvolution>(fused.attributes).epilogue) =
      chain.epilogue;
  if (scale != nullptr) fused.operands[1] = ScaleWeights(fused, scale, b);
  if (bias != nullptr) fused.operands.push_back(b.Convert(bias, fused.type()));
  if (chain.epilogue.residual) fused.operands.push_back(b.Reshape(chain.Residual(), fused.dims()));
  return b.Emit(std::move(fused));
}

}  // namespace

absl::StatusOr<bool> FuseEpilogues(Module& module, const DeviceDescription& device,
                                   const ProductTimer& time) {
  InstructionMap<Chain> chain_ending_in;
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const Chain& chain : ChainFinder(*computation).Find())
      chain_ending_in.emplace(chain.end, chain);
  }
  absl::Status status;
  const auto measure = [&](const Instruction& product) {
    const absl::StatusOr<double> microseconds = time(product);
    status.Update(At(product.name, microseconds.status()));
    return microseconds.value_or(INFINITY);
  };
  ASSIGN_OR_RETURN(
      const bool changed,
      RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
        const auto found = chain_ending_in.find(&op);
        if (found == chain_ending_in.end() || !status.ok()) return nullptr;
        const Chain& chain = found->second;
        // An earlier epilogue may have taken over the rounding of these weights.
        if (chain.scales && !CanScaleWeights(*chain.product)) return nullptr;
        Instruction* fused = EmitFused(chain, b);
        const double together = measure(*fused);
        const double apart = measure(*chain.product) + SavedUs(chain, device);
        if (together < apart) return b.Reshape(fused, op.dims());
        module.Note(*chain.product,
                    std::isinf(together)
                        ? "no epilogue: the library has no kernel for it"
                        : absl::StrFormat("no epilogue: %.1f us against %.1f", together, apart));
        return nullptr;
      }));
  RETURN_IF_ERROR(status);
  return changed;
}

}  // namespace fusor

#include "compiler/backends/cudnn/batch_norms.h"

#include "compiler/passes/pass.h"
#include "compiler/passes/products/cudnn_limits.h"
#include "ops/batch_norm.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// Empty if cuDNN can take it.
std::string_view WhyNotCudnn(const Instruction& op) {
  constexpr int64_t kMaxBatch = 65'535;
  const Shape& data = op.operand(0)->shape;
  const auto [epsilon, feature] = op.get<BatchNorm>();
  if (data.count() == 0 || data.count() > kMaxCudnnElements)
    return "the array is empty or too large";
  if (!(epsilon >= 0)) return "epsilon is negative";
  const int64_t batch = Product(absl::MakeSpan(data.dims()).first(feature));
  if (batch > kMaxBatch && batch * data.dim(feature) != data.count())
    return "a channels-first batch is over 65,535";
  return data.count() == data.dim(feature) ? "its variance of one value is NaN" : "";
}

class Rewriter {
 public:
  explicit Rewriter(Module& module) : module_(module) {}

  Instruction* operator()(Instruction& op, Builder& b) {
    if (op.Is(kGetTupleElement) && op.operand(0)->Is(kTuple))
      return b.Element(op.operand(0), op.position());
    if (!std::holds_alternative<BatchNorm>(op.attributes) || op.kind() != OpKind::kComposite)
      return nullptr;
    if (DeclinesCudnn(module_, op, WhyNotCudnn(op))) return nullptr;
    const auto wide = [&](int i) {
      return b.Convert(op.operand(i), AccumulatorType(op.operand(0)->type()));
    };
    const auto narrow = [&](Instruction* x) { return b.Convert(x, op.operand(1)->type()); };
    const auto call = [&](Opcode opcode, std::vector<Instruction*> operands) {
      return b.Emit({.opcode = opcode,
                     .operands = std::move(operands),
                     .attributes = op.attributes,
                     .name = op.name});
    };
    Instruction* x = op.operand(0);
    const auto& norm = op.get<BatchNorm>();
    // cuDNN folds the mean into the offset, which cancels for data far from zero. Rounding to 16
    // bits hides that; wider data is centered apart from cuDNN.
    const bool may_cancel = !IsNarrowFloat(x->type());
    if (op.Is(kBatchNormInference)) {
      Instruction* mean = wide(3);
      if (may_cancel) {
        x = b.Sub(x, b.Broadcast(mean, x->dims(), {norm.feature_index}));
        mean = b.Splat(mean->shape, 0);
      }
      return call(kCudnnBatchNormInference, {x, wide(1), wide(2), mean, wide(4)});
    }

    if (op.Is(kBatchNormTraining)) {
      Instruction* results = call(kCudnnBatchNormTraining, {x, wide(1), wide(2)});
      Instruction* unbiased = b.Element(results, 3);
      const int64_t count = x->shape.count() / unbiased->shape.count();
      Instruction* variance =
          narrow(b.Mul(unbiased, b.Splat(unbiased->shape, 1 - 1 / static_cast<double>(count))));
      training_of_[variance] = results;
      Instruction* mean = narrow(b.Element(results, 1));
      Instruction* y = may_cancel ? b.Emit({kBatchNormInference,
                                            {},
                                            {x, op.operand(1), op.operand(2), mean, variance},
                                            norm})
                                  : b.Element(results, 0);
      return b.Tuple({y, mean, variance});
    }

    Instruction* inverse = PreferSaved(b, InverseDeviation(b, wide(3), norm.epsilon), x->type());
    Instruction* results = call(kCudnnBatchNormGrad, {x, wide(1), wide(2), inverse, op.operand(4)});
    return b.Tuple(
        {b.Element(results, 0), narrow(b.Element(results, 1)), narrow(b.Element(results, 2))});
  }

 private:
  // HLO speaks variance and cuDNN the inverse deviation, which a training call has saved.
  Instruction* PreferSaved(Builder& b, Instruction* inverse, Type data) const {
    const Instruction* root = inverse->Is(kAbs) ? inverse->operand(0) : inverse;
    if (!root->Is(kRsqrt) || !root->operand(0)->Is(kAdd)) return inverse;
    const Instruction* variance = root->operand(0)->operand(0);
    const auto training = training_of_.find(
        variance->Is(kConvert) && !training_of_.contains(variance) ? variance->operand(0)
                                                                   : variance);
    const std::optional<Scalar> epsilon = AsSplat(*root->operand(0)->operand(1));
    const bool is_saved = training != training_of_.end() && epsilon &&
                          training->second->get<BatchNorm>().epsilon == epsilon->real &&
                          training->second->operand(0)->type() == data;
    return is_saved ? b.Element(training->second, 2) : inverse;
  }

  Module& module_;
  // From a variance to the call that it came from.
  InstructionMap<Instruction*> training_of_;
};

}  // namespace

absl::StatusOr<bool> RewriteBatchNormsForCudnn(Module& module) {
  Rewriter rewriter(module);
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) { return rewriter(op, b); });
}

}  // namespace fusor

#include "compiler/backends/cudnn/batch_norms.h"

#include "compiler/backends/cudnn/calls.h"
#include "compiler/passes/pass.h"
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
  if (!FitsCudnn(data)) return "the array is empty or too large";
  if (!(epsilon >= 0)) return "epsilon is negative";
  const int64_t batch = Product(absl::MakeSpan(data.dims()).first(feature));
  if (batch > kMaxBatch && batch * data.dim(feature) != data.count())
    return "a channels-first batch is over 65,535";
  return data.count() == data.dim(feature) ? "its variance of one value is NaN" : "";
}

LibraryCall Describe(const Instruction& op) {
  using Config = proto::CudnnBatchNorm;
  const Shape& data = op.operand(0)->shape;
  const auto [epsilon, feature] = op.get<BatchNorm>();
  const int64_t outer = Product(absl::MakeSpan(data.dims()).first(feature));
  const int64_t inner = Product(absl::MakeSpan(data.dims()).subspan(feature + 1));
  proto::CudnnCall call;
  Config& config = *call.mutable_batch_norm();
  config.set_mode(op.Is(kBatchNormInference)  ? Config::INFERENCE
                  : op.Is(kBatchNormTraining) ? Config::TRAINING
                                              : Config::GRADIENT);
  config.set_type(ToProto(data.type()));
  config.set_epsilon(epsilon);
  config.set_channels(data.dim(feature));
  config.set_channels_last(inner == 1);
  // cuDNN limits the batch, and with channels last all the rest can count as pixels.
  config.set_batch(inner == 1 ? 1 : outer);
  config.set_pixels(inner == 1 ? outer : inner);
  return CallToCudnn(call, op.Is(kBatchNormGrad) ? "batch-norm-gradient" : NameOf(op.opcode));
}

// The share of the unbiased variance that the biased one is.
double BiasFactor(const Instruction* x, const Instruction* channels) {
  return 1 - static_cast<double>(channels->shape.count()) / static_cast<double>(x->shape.count());
}

// cuDNN's operands and results differ from HLO's; see its config.proto.
Instruction* Call(Builder& b, const Instruction& op, const Arrays& operands) {
  return EmitLibraryCall(b, Describe(op), op.name, operands, [&](Builder& body, Arrays in) {
    BatchNorm norm = op.get<BatchNorm>();
    if (op.Is(kBatchNormGrad)) {
      in[3] = body.Binary(kPower, in[3], int64_t{-2});
      norm.epsilon = 0;
    }
    Instruction* results = body.Emit({op.opcode, {}, in, norm});
    if (!op.Is(kBatchNormTraining)) return results;
    Instruction* variance = body.Element(results, 2);
    return body.Tuple({body.Element(results, 0), body.Element(results, 1),
                       InverseDeviation(body, variance, norm.epsilon),
                       body.Scale(variance, 1 / BiasFactor(in[0], variance))});
  });
}

class Rewriter {
 public:
  explicit Rewriter(Module& module) : module_(module) {}

  Instruction* operator()(Instruction& op, Builder& b) {
    if (op.Is(kGetTupleElement) && op.operand(0)->Is(kTuple))
      return b.Element(op.operand(0), op.position());
    if (!std::holds_alternative<BatchNorm>(op.attributes)) return nullptr;
    if (DeclinesCudnn(module_, op, WhyNotCudnn(op))) return nullptr;
    const auto wide = [&](int i) {
      return b.Convert(op.operand(i), AccumulatorType(op.operand(0)->type()));
    };
    const auto narrow = [&](Instruction* x) { return b.Convert(x, op.operand(1)->type()); };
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
      return Call(b, op, {x, wide(1), wide(2), mean, wide(4)});
    }

    if (op.Is(kBatchNormTraining)) {
      Instruction* results = Call(b, op, {x, wide(1), wide(2)});
      Instruction* unbiased = b.Element(results, 3);
      Instruction* variance = narrow(b.Scale(unbiased, BiasFactor(x, unbiased)));
      training_of_[variance] = {results, norm.epsilon};
      Instruction* mean = narrow(b.Element(results, 1));
      Instruction* y = may_cancel ? b.Emit({kBatchNormInference,
                                            {},
                                            {x, op.operand(1), op.operand(2), mean, variance},
                                            norm})
                                  : b.Element(results, 0);
      return b.Tuple({y, mean, variance});
    }

    Instruction* inverse = PreferSaved(b, InverseDeviation(b, wide(3), norm.epsilon), x->type());
    Instruction* results = Call(b, op, {x, wide(1), wide(2), inverse, op.operand(4)});
    return b.Tuple(
        {b.Element(results, 0), narrow(b.Element(results, 1)), narrow(b.Element(results, 2))});
  }

 private:
  struct Training {
    Instruction* call;
    double epsilon;
  };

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
                          training->second.epsilon == epsilon->real &&
                          training->second.call->operand(0)->type() == data;
    return is_saved ? b.Element(training->second.call, 2) : inverse;
  }

  Module& module_;
  // From a variance to the call that it came from.
  InstructionMap<Training> training_of_;
};

}  // namespace

absl::StatusOr<bool> ClaimBatchNorms(Module& module) {
  Rewriter rewriter(module);
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) { return rewriter(op, b); });
}

}  // namespace fusor

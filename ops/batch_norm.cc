#include "ops/batch_norm.h"

namespace fusor {
namespace {

class Expansion {
 public:
  Expansion(Builder& b, const Instruction& op)
      : b_(b), op_(op), norm_(op.get<BatchNorm>()), data_(op.operand(0)->shape) {}

  Instruction* Inference() { return Normalize(Center(Operand(0), Operand(3)), Operand(4)); }

  Instruction* Training() {
    Instruction* x = Operand(0);
    Instruction* mean = PerElement(Sum(x));
    Instruction* centered = Center(x, mean);
    Instruction* variance = PerElement(Sum(b_.Mul(centered, centered)));
    return Results(Normalize(centered, variance), mean, variance);
  }

  Instruction* Gradient() {
    Instruction* dy = Operand(4);
    Instruction* inverse = InverseDeviation(b_, Operand(3), norm_.epsilon);
    Instruction* centered = Center(Operand(0), Operand(2));
    Instruction* d_offset = Sum(dy);
    Instruction* d_scale = b_.Mul(Sum(b_.Mul(dy, centered)), inverse);
    Instruction* along_x = b_.Mul(centered, Spread(b_.Mul(PerElement(d_scale), inverse)));
    Instruction* projected = b_.Sub(Center(dy, PerElement(d_offset)), along_x);
    Instruction* dx = b_.Mul(projected, Spread(b_.Mul(Operand(1), inverse)));
    return Results(b_.Convert(dx, data_.type()), d_scale, d_offset);
  }

 private:
  Instruction* Operand(int i) { return b_.Convert(op_.operand(i), AccumulatorType(data_.type())); }
  Instruction* Spread(Instruction* channels) {
    return b_.Broadcast(channels, data_.dims(), {norm_.feature_index});
  }
  Instruction* Center(Instruction* x, Instruction* mean) { return b_.Sub(x, Spread(mean)); }
  Instruction* Sum(Instruction* x) {
    return b_.Sum(x, OtherDimensions(data_.rank(), {norm_.feature_index}));
  }

  Instruction* PerElement(Instruction* sum) {
    const int64_t count = data_.count() / std::max<int64_t>(sum->shape.count(), 1);
    return b_.Div(sum, b_.Splat(sum->shape, static_cast<double>(count)));
  }

  Instruction* Normalize(Instruction* centered, Instruction* variance) {
    Instruction* inverse = InverseDeviation(b_, variance, norm_.epsilon);
    Instruction* scaled = b_.Mul(centered, Spread(b_.Mul(Operand(1), inverse)));
    return b_.Convert(b_.Add(scaled, Spread(Operand(2))), data_.type());
  }

  Instruction* Results(Instruction* data, Instruction* first, Instruction* second) {
    const Type type = op_.operand(1)->type();
    return b_.Tuple({data, b_.Convert(first, type), b_.Convert(second, type)});
  }

  Builder& b_;
  const Instruction& op_;
  BatchNorm norm_;
  Shape data_;
};

}  // namespace

Instruction* ExpandBatchNorm(Builder& b, const Instruction& op) {
  Expansion expansion(b, op);
  if (op.Is(Opcode::kBatchNormInference)) return expansion.Inference();
  return op.Is(Opcode::kBatchNormTraining) ? expansion.Training() : expansion.Gradient();
}

Instruction* InverseDeviation(Builder& b, Instruction* variance, double epsilon) {
  const std::optional<Scalar> exponent =
      variance->Is(Opcode::kPower) ? AsSplat(*variance->operand(1)) : std::nullopt;
  if (epsilon == 0 && exponent && exponent->real == -2)
    return b.Unary(Opcode::kAbs, variance->operand(0));
  return b.Unary(Opcode::kRsqrt, b.Shift(variance, epsilon));
}

}  // namespace fusor

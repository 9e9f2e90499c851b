// Local response normalization, and its gradient.

#include "ops/op_call.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// Arrays here are [outer, depth within a segment, inner]. Operands are (x) or (x, dy).
class Normalizer {
 public:
  Normalizer(Lrn lrn, bool wraps) : lrn_(lrn), wraps_(wraps) {}

  Instruction* Generate(Builder& b, const Arrays& operands) const {
    const Type type = operands[0]->type();
    Instruction* x = b.Convert(operands[0], AccumulatorType(type));
    Instruction* base = b.Shift(b.Scale(SumNeighbours(b, b.Mul(x, x)), lrn_.alpha), lrn_.bias);
    Instruction* factor = b.Binary(kPower, base, b.Splat(base->shape, -lrn_.beta));
    if (operands.size() == 1) return b.Convert(b.Mul(x, factor), type);
    Instruction* direct = b.Mul(b.Convert(operands[1], x->type()), factor);
    Instruction* through_sums = b.Mul(x, SumNeighbours(b, b.Div(b.Mul(direct, x), base)));
    return b.Convert(b.Sub(direct, b.Scale(through_sums, 2 * lrn_.alpha * lrn_.beta)), type);
  }

  // Empty if cuDNN can take it.
  std::string_view WhyNotCudnn(const Shape& x) const {
    if (wraps_) return "its LRN does not wrap around";
    if (x.type() == Type::kBF16) return "its LRN has no bf16";
    if (lrn_.range > 7) return "its LRN has a range of at most 7";
    if (lrn_.bias < 1e-5 || lrn_.beta < 0.01 || lrn_.alpha < 0)
      return "its LRN needs bias >= 1e-5, beta >= 0.01 and alpha >= 0";
    return x.count() == 0 || x.count() > kMaxCudnnElements ? "the array is empty or too large" : "";
  }

  // cuDNN keeps a running sum along the depth, so a huge or infinite value spoils those after it.
  // Such data takes the generated kernel.
  Instruction* CallCudnn(Builder& b, const Arrays& operands) const {
    constexpr double kHarmless = 32;
    Instruction* x = b.Convert(operands[0], AccumulatorType(operands[0]->type()));
    Instruction* is_safe = b.Compare(Direction::kLe, b.Scale(b.Mul(x, x), lrn_.alpha),
                                     b.Splat(x->shape, kHarmless * lrn_.bias));
    if (operands.size() == 2) is_safe = b.Binary(kAnd, is_safe, b.Unary(kIsFinite, operands[1]));
    return b.If(
        b.All(is_safe), operands,
        [&](Builder& then, const Arrays& in) {
          Instruction* y = then.Emit({kCudnnLrn, in[0]->shape, {in[0]}, lrn_});
          return in.size() == 1 ? y : then.Emit({kCudnnLrnGrad, y->shape, {in[0], y, in[1]}, lrn_});
        },
        [&](Builder& otherwise, const Arrays& in) { return Generate(otherwise, in); });
  }

 private:
  Instruction* SumNeighbours(Builder& b, Instruction* x) const {
    if (!b.status().ok() || x->shape.count() == 0) return x;
    const Dims& dims = x->dims();
    const int64_t range = wraps_ ? lrn_.range : std::min(lrn_.range, dims[1] - 1);
    if (!wraps_) return b.ReduceWindow(kAdd, x, {{}, {2 * range + 1, 1, range, range}, {}});
    const int64_t turns = CeilDiv(range, dims[1]);
    Instruction* repeated = b.Broadcast(x, {dims[0], 2 * turns + 1, dims[1], dims[2]}, {0, 2, 3});
    repeated = b.Reshape(repeated, {dims[0], (2 * turns + 1) * dims[1], dims[2]});
    const int64_t excess = turns * dims[1] - range;
    return b.ReduceWindow(kAdd, b.PadAlong(repeated, 1, {-excess, -excess}),
                          {{}, {2 * range + 1}, {}});
  }

  Lrn lrn_;
  bool wraps_;
};

absl::StatusOr<Arrays> Normalize(OpCall& call) {
  ASSIGN_OR_RETURN(const Image x, call.ImageAt(0, 0));
  const Lrn lrn = {call.Integer("range", {}, 0), call.Number("bias", 1), call.Number("alpha", 1),
                   call.Number("beta", 0.5)};
  const Normalizer normalizer(lrn, call.Flag("wrap_around"));
  const int64_t segment = call.Integer("segment_size", std::max<int64_t>(x.depth(), 1), 1);
  if (x.depth() % segment != 0)
    call.Reject("segment_size", absl::StrCat("a divisor of the depth, ", x.depth()));
  RETURN_IF_ERROR(call.Expect(call.operands().size() - 1, x.array->shape));
  RETURN_IF_ERROR(call.status());

  Builder& b = call.builder();
  const int64_t inner = x.channels_last ? 1 : std::max<int64_t>(Product(x.Size()), 1);
  Arrays operands;
  for (Instruction* operand : call.operands())
    operands.push_back(
        b.Reshape(operand, {operand->shape.count() / (segment * inner), segment, inner}));
  const std::string_view refusal = normalizer.WhyNotCudnn(x.array->shape);
  if (call.prefers_cudnn()) call.DeclineCudnn(refusal);
  Instruction* result = call.prefers_cudnn() && refusal.empty() ? normalizer.CallCudnn(b, operands)
                                                                : normalizer.Generate(b, operands);
  return Arrays{b.Reshape(result, x.array->dims())};
}

absl::StatusOr<Arrays> Forward(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x"}));
  return Normalize(call);
}

absl::StatusOr<Arrays> Gradient(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x", "dy"}));
  return Normalize(call);
}

const OpRegistration kForward("lrn", Forward);
const OpRegistration kGradient("lrn_grad", Gradient);

}  // namespace
}  // namespace fusor

#include "compiler/backends/cudnn/lrns.h"

#include "compiler/backends/cudnn/calls.h"
#include "compiler/passes/pass.h"
#include "ops/lrn.h"

namespace fusor {
namespace {

// Empty if cuDNN can take it.
std::string_view WhyNotCudnn(const Lrn& lrn, const Shape& x) {
  if (lrn.wraps) return "its LRN does not wrap around";
  if (x.type() == Type::kBF16) return "its LRN has no bf16";
  if (lrn.range > 7) return "its LRN has a range of at most 7";
  if (lrn.bias < 1e-5 || lrn.beta < 0.01 || lrn.alpha < 0)
    return "its LRN needs bias >= 1e-5, beta >= 0.01 and alpha >= 0";
  return FitsCudnn(x) ? "" : "the array is empty or too large";
}

// On (x), or on (x, y, dy) for the gradient.
Instruction* Call(Builder& b, const Lrn& lrn, const Arrays& operands) {
  const bool is_gradient = operands.size() > 1;
  proto::CudnnCall call;
  proto::CudnnLrn& config = *call.mutable_lrn();
  config.set_type(ToProto(operands[0]->type()));
  config.set_is_gradient(is_gradient);
  config.mutable_dims()->Assign(lrn.view.begin(), lrn.view.end());
  config.set_range(lrn.range);
  config.set_bias(lrn.bias);
  config.set_alpha(lrn.alpha);
  config.set_beta(lrn.beta);
  const std::string name = is_gradient ? "lrn-gradient" : "lrn";
  return EmitLibraryCall(b, CallToCudnn(call, name), name, operands,
                         [&](Builder& body, const Arrays& in) {
                           return lrn.Expand(body, is_gradient ? Arrays{in[0], in[2]} : in);
                         });
}

// cuDNN keeps a running sum along the depth, so a huge or infinite value spoils those after it.
// Such data takes the generated kernel.
Instruction* CallIfSafe(Builder& b, const Lrn& lrn, const Arrays& operands) {
  constexpr double kHarmless = 32;
  Instruction* x = b.Convert(operands[0], AccumulatorType(operands[0]->type()));
  Instruction* is_safe = b.Compare(Direction::kLe, b.Scale(b.Mul(x, x), lrn.alpha),
                                   b.Splat(x->shape, kHarmless * lrn.bias));
  if (operands.size() == 2)
    is_safe = b.Binary(Opcode::kAnd, is_safe, b.Unary(Opcode::kIsFinite, operands[1]));
  return b.If(
      b.All(is_safe), operands,
      [&](Builder& then, const Arrays& in) {
        Instruction* y = Call(then, lrn, {in[0]});
        return in.size() == 1 ? y : Call(then, lrn, {in[0], y, in[1]});
      },
      [&](Builder& otherwise, const Arrays& in) { return lrn.Expand(otherwise, in); });
}

}  // namespace

absl::StatusOr<bool> ClaimLrns(Module& module) {
  return RewriteAll(module, [&](Instruction& op, Builder& b) -> Instruction* {
    const std::optional<Lrn> lrn = Lrn::Of(op);
    if (!lrn || DeclinesCudnn(module, op, WhyNotCudnn(*lrn, op.operand(0)->shape))) return nullptr;
    Arrays operands;
    for (Instruction* operand : op.operands) operands.push_back(b.Reshape(operand, lrn->view));
    Instruction* y = b.Reshape(CallIfSafe(b, *lrn, operands), op.operand(0)->dims());
    return op.shape.is_tuple() ? b.Tuple({y}) : y;
  });
}

}  // namespace fusor

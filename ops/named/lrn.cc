// Local response normalization, and its gradient.

#include "ops/lrn.h"

#include "ops/op_call.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

Instruction* SumNeighbours(Builder& b, const Lrn& lrn, Instruction* x) {
  if (!b.status().ok() || x->shape.count() == 0) return x;
  const Dims& dims = x->dims();
  const int64_t range = lrn.wraps ? lrn.range : std::min(lrn.range, dims[1] - 1);
  if (!lrn.wraps) return b.ReduceWindow(kAdd, x, {{}, {2 * range + 1, 1, range, range}, {}});
  const int64_t turns = CeilDiv(range, dims[1]);
  Instruction* repeated = b.Broadcast(x, {dims[0], 2 * turns + 1, dims[1], dims[2]}, {0, 2, 3});
  repeated = b.Reshape(repeated, {dims[0], (2 * turns + 1) * dims[1], dims[2]});
  const int64_t excess = turns * dims[1] - range;
  return b.ReduceWindow(kAdd, b.PadAlong(repeated, 1, {-excess, -excess}),
                        {{}, {2 * range + 1}, {}});
}

absl::StatusOr<Lrn> Read(OpCall& call, bool is_gradient) {
  RETURN_IF_ERROR(is_gradient ? call.Takes({"x", "dy"}) : call.Takes({"x"}));
  ASSIGN_OR_RETURN(const Image x, call.ImageAt(0, 0));
  Lrn lrn = {call.Integer("range", {}, 0), call.Number("bias", 1), call.Number("alpha", 1),
             call.Number("beta", 0.5), call.Flag("wrap_around")};
  const int64_t segment = call.Integer("segment_size", std::max<int64_t>(x.depth(), 1), 1);
  if (x.depth() % segment != 0)
    call.Reject("segment_size", absl::StrCat("a divisor of the depth, ", x.depth()));
  RETURN_IF_ERROR(call.Expect(call.operands().size() - 1, x.array->shape));
  RETURN_IF_ERROR(call.Finish());
  const int64_t inner = x.channels_last ? 1 : std::max<int64_t>(Product(x.Size()), 1);
  lrn.view = {x.array->shape.count() / (segment * inner), segment, inner};
  return lrn;
}

template <bool kIsGradient>
absl::StatusOr<Arrays> Normalize(OpCall& call) {
  ASSIGN_OR_RETURN(const Lrn lrn, Read(call, kIsGradient));
  Builder& b = call.builder();
  Arrays operands;
  for (Instruction* operand : call.operands()) operands.push_back(b.Reshape(operand, lrn.view));
  return Arrays{b.Reshape(lrn.Expand(b, operands), call[0]->dims())};
}

const OpRegistration kForward("lrn", Normalize<false>);
const OpRegistration kGradient("lrn_grad", Normalize<true>);

}  // namespace

std::optional<Lrn> Lrn::Of(const Instruction& op) {
  const auto* named = std::get_if<NamedOp>(&op.attributes);
  if (named == nullptr || (named->name != "lrn" && named->name != "lrn_grad")) return std::nullopt;
  Module scratch("scratch");
  Builder unused(scratch, scratch.AppendComputation("trial"));
  OpCall call(unused, op.operands, named->options);
  const absl::StatusOr<Lrn> lrn = Read(call, named->name == "lrn_grad");
  if (!lrn.ok() || (op.shape != call[0]->shape && op.shape != Shape::Tuple({call[0]->shape})))
    return std::nullopt;
  return *lrn;
}

Instruction* Lrn::Expand(Builder& b, const Arrays& operands) const {
  const Type type = operands[0]->type();
  Instruction* x = b.Convert(operands[0], AccumulatorType(type));
  Instruction* base = b.Shift(b.Scale(SumNeighbours(b, *this, b.Mul(x, x)), alpha), bias);
  Instruction* factor = b.Binary(kPower, base, b.Splat(base->shape, -beta));
  if (operands.size() == 1) return b.Convert(b.Mul(x, factor), type);
  Instruction* direct = b.Mul(b.Convert(operands[1], x->type()), factor);
  Instruction* through_sums = b.Mul(x, SumNeighbours(b, *this, b.Div(b.Mul(direct, x), base)));
  return b.Convert(b.Sub(direct, b.Scale(through_sums, 2 * alpha * beta)), type);
}

}  // namespace fusor

// Scaled dot-product attention, and its gradient.

#include "ops/attention.h"

#include <cmath>

#include "ops/named_ops.h"
#include "ops/op_call.h"

namespace fusor {
namespace {

// The options say which operands there are.
absl::Status TakeOperands(OpCall& call, bool is_gradient, Attention& a) {
  const bool is_padded = call.Flag("padded");
  const std::array<std::pair<const char*, bool>, 10> roles = {{{"q", true},
                                                               {"k", true},
                                                               {"v", true},
                                                               {"y", is_gradient},
                                                               {"log_sum_exp", is_gradient},
                                                               {"dy", is_gradient},
                                                               {"bias", call.Flag("bias")},
                                                               {"query_lengths", is_padded},
                                                               {"key_lengths", is_padded},
                                                               {"seed", a.dropout > 0}}};
  std::vector<std::string> names;
  for (const auto& [name, is_present] : roles) {
    if (is_present) names.emplace_back(name);
  }
  RETURN_IF_ERROR(call.Takes(names));
  for (size_t i = 0, next = 0; i < roles.size(); ++i) {
    if (roles[i].second) *a.Operands()[i] = call[next++];
  }
  return absl::OkStatus();
}

absl::Status CheckShapes(const OpCall& call, const Attention& a) {
  RETURN_IF_ERROR(call.ExpectFloats(0));
  for (const int i : {0, 1, 2}) {
    if (call[i]->shape.rank() != 4) return call.Mismatch(i, "[batch, heads, length, depth]");
  }
  const Type type = a.q->type();
  const Dims scores = a.ScoreDims();
  const int64_t batch = scores[0];
  const int64_t groups = a.k->dims()[1];
  const int64_t value_depth = a.v->dims()[3];
  if (groups == 0 || scores[1] % groups != 0)
    return call.Mismatch(1, absl::StrCat("an array whose heads divide q's ", scores[1]));
  const Shape y(type, {batch, scores[1], scores[2], value_depth});
  std::vector<Shape> wanted = {a.q->shape,
                               {type, {batch, groups, scores[3], a.q->dims()[3]}},
                               {type, {batch, groups, scores[3], value_depth}}};
  if (a.is_gradient())
    wanted.insert(wanted.end(), {y, {AccumulatorType(type), {batch, scores[1], scores[2]}}, y});
  if (a.bias != nullptr) {
    Dims dims = scores;
    for (int d = 0; d < 4 && a.bias->shape.rank() == 4; ++d) {
      if (a.bias->dims()[d] == 1) dims[d] = 1;
    }
    wanted.emplace_back(type, dims);
  }
  if (a.key_lengths != nullptr) wanted.insert(wanted.end(), 2, {Type::kS32, {batch}});
  if (a.seed != nullptr) wanted.emplace_back(Type::kS64, Dims{});
  for (size_t i = 0; i < wanted.size(); ++i) RETURN_IF_ERROR(call.Expect(i, wanted[i]));
  // Each array may be within the limits while the scores are not.
  return At("the scores", Shape(AccumulatorType(type), scores).Validate());
}

absl::StatusOr<Attention> Read(OpCall& call, bool is_gradient) {
  Attention a = {.dropout = call.Number("dropout", 0),
                 .is_causal = call.Flag("causal"),
                 .full_precision = call.Flag("full_precision")};
  if (a.dropout < 0 || a.dropout >= 1) call.Reject("dropout", "at least 0 and less than 1");
  if (a.is_causal) a.window = call.Integer("window", 0, 1);
  RETURN_IF_ERROR(TakeOperands(call, is_gradient, a));
  RETURN_IF_ERROR(CheckShapes(call, a));
  a.scale = call.Number("scale", 1 / std::sqrt(std::max<int64_t>(a.q->dims()[3], 1)));
  a.wants_bias_gradient = is_gradient && a.bias != nullptr && call.Flag("bias_gradient");
  a.may_vary = is_gradient && call.Flag("may_vary");
  RETURN_IF_ERROR(call.Finish());
  return a;
}

template <bool kIsGradient>
absl::StatusOr<Arrays> Attend(OpCall& call) {
  ASSIGN_OR_RETURN(const Attention attention, Read(call, kIsGradient));
  return attention.Expand(call.builder());
}

const OpRegistration kForward("attention", Attend<false>);
const OpRegistration kGradient("attention_grad", Attend<true>);

}  // namespace

std::optional<Attention> Attention::Of(const Instruction& op) {
  const auto* named = std::get_if<NamedOp>(&op.attributes);
  if (named == nullptr || (named->name != "attention" && named->name != "attention_grad"))
    return std::nullopt;
  const absl::StatusOr<Shape> results = ShapeOfOp(named->name, op.operands, named->options);
  if (!results.ok() || *results != op.shape) return std::nullopt;
  Module scratch("scratch");
  Builder unused(scratch, scratch.AppendComputation("trial"));
  OpCall call(unused, op.operands, named->options);
  return *Read(call, named->name == "attention_grad");
}

}  // namespace fusor

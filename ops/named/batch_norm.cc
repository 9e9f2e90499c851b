// Batch norm, in terms of HLO's own opcodes, which have both routes.

#include "ops/batch_norm.h"

#include "ops/op_call.h"

namespace fusor {
namespace {

// Takes x as operand 0. The operands from `first_vector` on have one value for each feature.
absl::StatusOr<BatchNorm> ReadBatchNorm(OpCall& call, size_t first_vector) {
  ASSIGN_OR_RETURN(const Image x, call.ImageAt(0, 0, kMaxRank - 2));
  const double epsilon = call.Number("epsilon", 1e-5);
  if (epsilon < 0) call.Reject("epsilon", "at least 0");
  const int64_t feature = call.Integer("feature_index", x.depth_dimension(), 0, x.rank() - 1);
  for (size_t i = first_vector; i < call.operands().size(); ++i) {
    RETURN_IF_ERROR(call.Expect(i, {AccumulatorType(x.array->type()), {x.array->dims()[feature]}}));
  }
  RETURN_IF_ERROR(call.status());
  return BatchNorm{Narrow(AccumulatorType(x.array->type()), Scalar::Real(epsilon)).real, feature};
}

absl::StatusOr<Arrays> Inference(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x", "scale", "offset", "mean", "variance"}));
  ASSIGN_OR_RETURN(const BatchNorm norm, ReadBatchNorm(call, 1));
  return Arrays{call.builder().Emit({Opcode::kBatchNormInference, {}, call.operands(), norm})};
}

absl::StatusOr<Arrays> Training(OpCall& call) {
  const bool updates = call.operands().size() > 3;
  RETURN_IF_ERROR(updates ? call.Takes({"x", "scale", "offset", "running_mean", "running_variance"})
                          : call.Takes({"x", "scale", "offset"}));
  const double momentum = updates ? call.Number("momentum", 0.1) : 0;
  ASSIGN_OR_RETURN(const BatchNorm norm, ReadBatchNorm(call, 1));
  Builder& b = call.builder();
  Arrays results =
      b.Unpack(b.Emit({Opcode::kBatchNormTraining, {}, {call[0], call[1], call[2]}, norm}));
  results.push_back(InverseDeviation(b, results[2], norm.epsilon));
  if (!updates) return results;

  const int64_t count = call[0]->shape.count() / std::max<int64_t>(call[1]->shape.count(), 1);
  const double unbias = count > 1 ? static_cast<double>(count) / static_cast<double>(count - 1) : 1;
  for (const auto& [running, batch] :
       {std::pair(call[3], results[1]), {call[4], b.Scale(results[2], unbias)}}) {
    Instruction* kept = b.Scale(running, 1 - momentum);
    results.push_back(b.Add(kept, b.Scale(batch, momentum)));
  }
  return results;
}

absl::StatusOr<Arrays> Gradient(OpCall& call) {
  const bool has_inverse = call.Flag("from_inverse_deviation");
  RETURN_IF_ERROR(
      call.Takes({"x", "dy", "scale", "mean", has_inverse ? "inverse_deviation" : "variance"}));
  ASSIGN_OR_RETURN(BatchNorm norm, ReadBatchNorm(call, 2));
  RETURN_IF_ERROR(call.Expect(1, call[0]->shape));
  Builder& b = call.builder();
  // InverseDeviation sees through this spelling, so nothing is converted twice.
  Instruction* variance = has_inverse ? b.Binary(Opcode::kPower, call[4], -2) : call[4];
  if (has_inverse) norm.epsilon = 0;
  return b.Unpack(
      b.Emit({Opcode::kBatchNormGrad, {}, {call[0], call[2], call[3], variance, call[1]}, norm}));
}

const OpRegistration kInference("batch_norm_inference", Inference);
const OpRegistration kTraining("batch_norm_training", Training);
const OpRegistration kGradient("batch_norm_grad", Gradient);

}  // namespace
}  // namespace fusor

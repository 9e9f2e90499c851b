#include "compiler/passes/attention/recognize.h"

#include <memory>

#include "compiler/passes/attention/match.h"
#include "ops/named_ops.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Role = AttentionMatch::Role;

// Emits each of the two calls when one of its results is first needed.
class Replacement {
 public:
  explicit Replacement(AttentionMatch match) : match_(std::move(match)), scores_(match_.scores) {}

  const AttentionMatch& match() const { return match_; }

  // `current` has what stands for the dots that were replaced so far.
  absl::StatusOr<Instruction*> Emit(Builder& b, const AttentionMatch::Result& result,
                                    const InstructionMap<Instruction*>& current) {
    const auto operand = [&](Labelled x) {
      if (current.contains(x.array)) x.array = current.at(x.array);
      return AsHeads(b, x);
    };
    if (arrays_.empty()) {
      arrays_ = {operand(scores_.q), operand(scores_.k), operand(match_.v)};
      ASSIGN_OR_RETURN(Instruction * forward, CallOp(b, "attention", arrays_, Options()));
      arrays_ = Joined(arrays_, b.Unpack(forward));
    }
    if (result.role != Role::kY && gradients_.empty()) {
      const Arrays operands = Joined(arrays_, {operand(match_.dy)});
      ASSIGN_OR_RETURN(Instruction * backward, CallOp(b, "attention_grad", operands, Options()));
      gradients_ = b.Unpack(backward);
    }
    Instruction* x =
        result.role == Role::kY ? arrays_[3] : gradients_[static_cast<int>(result.role) - 1];
    x = FromHeads(b, x, result.dot);
    if (result.IsScaled()) x = b.Scale(b.Convert(x, Type::kF32), result.factor);
    return b.Convert(x, result.dot.array->type());
  }

 private:
  OpOptions Options() const {
    OpOptions options = {{"scale", scores_.scale}, {"causal", !scores_.visible.is_everywhere()}};
    if (scores_.visible.high < INT32_MAX) options["window"] = scores_.visible.high + 1;
    return options;
  }

  Dims OrderOf(const Labelled& x) const {
    const Dims rows =
        x.AxisSet() == scores_.q.AxisSet() ? scores_.query_axes : Dims{scores_.key_axis};
    return Joined(Joined(scores_.batch_axes, rows), {kDepthAxis});
  }

  // As [batch, heads, length, depth].
  Instruction* AsHeads(Builder& b, const Labelled& x) const {
    Instruction* arranged = Arranged(b, x, OrderOf(x));
    const Dims& dims = arranged->dims();
    const int64_t batch = scores_.batch_axes.size() > 1 ? dims[0] : 1;
    const int64_t heads = Product(Dims(dims.begin(), dims.end() - 2)) / batch;
    return b.Reshape(arranged, {batch, heads, dims.end()[-2], dims.back()});
  }

  Instruction* FromHeads(Builder& b, Instruction* x, const Labelled& like) const {
    const Dims order = OrderOf(like);
    Dims dims;
    for (const int64_t axis : order) dims.push_back(like.Size(axis));
    return b.Reshape(Arranged(b, {b.Reshape(x, dims), order}, WithoutUnits(like.axes)),
                     like.array->dims());
  }

  AttentionMatch match_;
  const Scores& scores_;
  // q, k, v, y and the log-sum-exp.
  Arrays arrays_;
  Arrays gradients_;
};

absl::StatusOr<bool> RecognizeIn(Module& module, Computation& computation) {
  InstructionMap<std::pair<std::shared_ptr<Replacement>, const AttentionMatch::Result*>> plans;
  for (AttentionMatch& match : AttentionMatch::FindAll(computation)) {
    const auto replacement = std::make_shared<Replacement>(std::move(match));
    for (const AttentionMatch::Result& result : replacement->match().results)
      plans[result.dot.array] = {replacement, &result};
  }
  Builder b(module, computation);
  InstructionMap<Instruction*> current;
  absl::Status status;
  const bool changed = computation.Rewrite([&](Instruction& op) -> Instruction* {
    if (!plans.contains(&op) || !status.ok()) return nullptr;
    const auto& [replacement, result] = plans.at(&op);
    const absl::StatusOr<Instruction*> emitted = replacement->Emit(b, *result, current);
    status = emitted.status();
    return current[&op] = emitted.value_or(nullptr);
  });
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(b.status());
  return changed;
}

}  // namespace

absl::StatusOr<bool> RecognizeAttentions(Module& module) {
  bool changed = false;
  for (Computation* computation : module.ScheduledComputations()) {
    ASSIGN_OR_RETURN(const bool found, RecognizeIn(module, *computation));
    changed |= found;
  }
  return changed;
}

}  // namespace fusor

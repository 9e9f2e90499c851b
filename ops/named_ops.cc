#include "ops/named_ops.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "ops/op_call.h"

namespace fusor {
namespace {

absl::StatusOr<Instruction*> Expand(std::string_view name, OpCall& call) {
  const auto found = OpRegistration::All().find(name);
  if (found == OpRegistration::All().end()) {
    return InvalidArgument("there is no op named '", absl::CHexEscape(name), "', only ",
                           absl::StrJoin(OpNames(), ", "));
  }
  const absl::StatusOr<Arrays> results = found->second(call);
  // A bad option comes first, because it makes good operands look wrong.
  absl::Status status = call.status();
  status.Update(results.status());
  status.Update(call.Finish());
  status.Update(call.builder().status());
  RETURN_IF_ERROR(At(name, status));
  return call.builder().Pack(*results);
}

absl::StatusOr<Instruction*> ExpandCall(const Instruction& op, Builder& b) {
  const auto& [name, options] = op.get<NamedOp>();
  OpCall call(b, op.operands, options);
  ASSIGN_OR_RETURN(Instruction * results, Expand(name, call));
  if (op.shape == Shape::Tuple({results->shape})) return b.Tuple({results});
  if (op.shape == results->shape) return results;
  return InvalidArgument(name, ": the result must be ", results->shape, "; got ", op.shape);
}

}  // namespace

absl::StatusOr<Shape> ShapeOfOp(std::string_view name, const Arrays& operands,
                                const OpOptions& options) {
  // An op's shape is that of its expansion, so a throwaway one finds it.
  Module scratch("scratch");
  Builder trial(scratch, scratch.AppendComputation("trial"));
  Arrays parameters;
  for (const Instruction* operand : operands)
    parameters.push_back(trial.Parameter(std::ssize(parameters), operand->shape));
  RETURN_IF_ERROR(At(name, trial.status()));
  OpCall call(trial, parameters, options);
  ASSIGN_OR_RETURN(const Instruction* results, Expand(name, call));
  return results->shape;
}

absl::StatusOr<Instruction*> CallOp(Builder& b, std::string_view name, const Arrays& operands,
                                    OpOptions options) {
  ASSIGN_OR_RETURN(Shape shape, ShapeOfOp(name, operands, options));
  return b.Emit({.opcode = Opcode::kCustomCall,
                 .shape = std::move(shape),
                 .operands = operands,
                 .attributes = NamedOp{std::string(name), std::move(options)},
                 .name = std::string(name)});
}

absl::StatusOr<bool> ExpandNamedOps(Module& module) {
  bool changed = false;
  absl::Status status;
  for (Computation* computation : module.computations()) {
    Builder b(module, *computation);
    changed |= computation->Rewrite([&](Instruction& op) -> Instruction* {
      if (!op.Is(Opcode::kCustomCall) || !status.ok()) return nullptr;
      const absl::StatusOr<Instruction*> expansion = ExpandCall(op, b);
      status = At("instruction " + op.name, expansion.status());
      return expansion.value_or(nullptr);
    });
    RETURN_IF_ERROR(status);
    Arrays kept = computation->instructions();
    std::erase_if(kept, [](const Instruction* op) { return op->Is(Opcode::kCustomCall); });
    computation->Keep(std::move(kept));
  }
  return changed;
}

std::vector<std::string_view> OpNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, definition] : OpRegistration::All()) names.push_back(name);
  return names;
}

}  // namespace fusor

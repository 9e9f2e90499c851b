#include "compiler/backends/fusion_view.h"

#include "absl/algorithm/container.h"

namespace fusor {

FusionView FusionView::Of(Instructions outputs,
                          absl::FunctionRef<bool(const Instruction*)> is_input) {
  FusionView view{.outputs = std::move(outputs)};
  InstructionSet seen;
  const auto visit = [&](const auto& self, const Instruction* instruction) -> void {
    if (!seen.insert(instruction).second) return;
    if (is_input(instruction)) {
      view.inputs.push_back(instruction);
      view.input_set.insert(instruction);
      return;
    }
    for (const Instruction* operand : instruction->operands) self(self, operand);
    view.body.push_back(instruction);
  };
  for (const Instruction* output : view.outputs) visit(visit, output);
  return view;
}

FusionView FusionView::Of(const Computation& fused) {
  const std::vector<Instruction*> outputs = fused.Outputs();
  const std::vector<Instruction*> parameters = fused.Parameters();
  FusionView view = Of({outputs.begin(), outputs.end()},
                       [](const Instruction* op) { return op->Is(Opcode::kParameter); });
  view.inputs.assign(parameters.begin(), parameters.end());
  return view;
}

FusionView FusionView::Of(const Instruction& fusion) {
  FusionView view = Of(*fusion.callees[0]);
  view.library_call = std::get_if<LibraryCall>(&fusion.attributes);
  return view;
}

const Instruction* FusionView::FindProduct() const {
  const auto found = std::ranges::find(body, OpKind::kProduct, &Instruction::kind);
  return found != body.end() ? *found : nullptr;
}

const Instruction* FusionView::BehindReshapes(const Instruction* array) const {
  while (!IsInput(array) && array->Is(Opcode::kReshape)) array = array->operand(0);
  return array;
}

std::vector<Shape> FusionView::Results() const {
  std::vector<Shape> results;
  for (const Instruction* output : outputs)
    absl::c_move(output->shape.Leaves(), std::back_inserter(results));
  return results;
}

bool FusionView::HasReduction() const {
  return absl::c_any_of(body,
                        [](const Instruction* op) { return op->kind() == OpKind::kReduction; });
}

int64_t FusionView::Bytes() const {
  int64_t bytes = 0;
  for (const Instruction* input : inputs) bytes += input->shape.bytes();
  for (const Instruction* output : outputs) bytes += output->shape.bytes();
  return bytes;
}

bool IsKernel(const Instruction& op) {
  return op.Is(Opcode::kFusion) && !std::holds_alternative<LibraryCall>(op.attributes) &&
         absl::c_none_of(op.callees[0]->instructions(),
                         [](const Instruction* part) { return part->kind() == OpKind::kProduct; });
}

}  // namespace fusor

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

}  // namespace fusor

#include "compiler/fusion/fusion.h"

#include "compiler/fusion/grouping.h"
#include "ir/builder.h"
#include "support/status.h"

namespace fusor {
namespace {

using Copies = InstructionMap<Instruction*>;

template <typename Range>
std::vector<Instruction*> CopiesOf(const Range& originals, const Copies& copies) {
  std::vector<Instruction*> found;
  found.reserve(originals.size());
  for (const Instruction* original : originals) found.push_back(copies.at(original));
  return found;
}

absl::StatusOr<Computation*> Outline(Module& module, const FusionView& view) {
  Computation& fused = module.AddCallee("fused", module.entry());
  Builder b(module, fused);
  Copies copies;
  for (const Instruction* input : view.inputs) {
    Instruction* parameter = b.Emit({.opcode = Opcode::kParameter,
                                     .shape = input->shape,
                                     .attributes = Position{std::ssize(copies)},
                                     .name = input->name});
    copies[input] = parameter;
  }
  for (const Instruction* op : view.body) copies[op] = b.Clone(*op, CopiesOf(op->operands, copies));
  const std::vector<Instruction*> outputs = CopiesOf(view.outputs, copies);
  fused.set_root(outputs.size() == 1 ? outputs[0] : b.Tuple(outputs));
  RETURN_IF_ERROR(b.status());
  return &fused;
}

}  // namespace

absl::StatusOr<bool> Fuse(Module& module, const DeviceDescription& device) {
  Computation& entry = module.entry();
  const std::vector<Group> groups = GroupIntoKernels(entry, device);
  // The new schedule is built after the old instructions, which then go.
  const ptrdiff_t old_size = std::ssize(entry.instructions());
  Builder b(module, entry);
  Copies copies;
  for (const auto& [unfused, kernel] : groups) {
    if (unfused != nullptr) {
      copies[unfused] = b.Clone(*unfused, CopiesOf(unfused->operands, copies));
      copies[unfused]->name = unfused->name;
      continue;
    }
    ASSIGN_OR_RETURN(Computation * fused, Outline(module, kernel));
    Instruction* fusion = b.Emit({.opcode = Opcode::kFusion,
                                  .operands = CopiesOf(kernel.inputs, copies),
                                  .callees = {fused}});
    for (int64_t i = 0; i < std::ssize(kernel.outputs); ++i) {
      copies[kernel.outputs[i]] = kernel.outputs.size() == 1 ? fusion : b.Element(fusion, i);
    }
  }
  RETURN_IF_ERROR(b.status());
  entry.set_root(copies.at(entry.root()));
  entry.Keep({entry.instructions().begin() + old_size, entry.instructions().end()});
  return true;
}

}  // namespace fusor

#include "compiler/fusion/fusion.h"

#include "compiler/fusion/grouping.h"
#include "compiler/listener.h"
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

absl::StatusOr<Computation*> Outline(Module& module, const Computation& caller,
                                     const FusionView& view) {
  Computation& fused = module.AddCallee("fused", caller);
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

absl::Status FuseComputation(Module& module, Computation& computation,
                             const CompileOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<Group> groups, GroupIntoKernels(computation, options));
  // The new schedule is built after the old instructions, which then go.
  const ptrdiff_t old_size = std::ssize(computation.instructions());
  Builder b(module, computation);
  Copies copies;
  for (const auto& [unfused, kernel, reasons] : groups) {
    if (unfused != nullptr) {
      copies[unfused] = b.Clone(*unfused, CopiesOf(unfused->operands, copies));
      copies[unfused]->name = unfused->name;
      continue;
    }
    ASSIGN_OR_RETURN(Computation * fused, Outline(module, computation, kernel));
    for (const std::string& reason : reasons) {
      if (options.listener != nullptr) options.listener->OnKernel(*fused, reason);
    }
    Instruction* fusion = b.Emit({.opcode = Opcode::kFusion,
                                  .operands = CopiesOf(kernel.inputs, copies),
                                  .callees = {fused}});
    for (int64_t i = 0; i < std::ssize(kernel.outputs); ++i) {
      copies[kernel.outputs[i]] = kernel.outputs.size() == 1 ? fusion : b.Element(fusion, i);
    }
  }
  RETURN_IF_ERROR(b.status());
  computation.set_root(copies.at(computation.root()));
  computation.Keep(
      {computation.instructions().begin() + old_size, computation.instructions().end()});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> Fuse(Module& module, const CompileOptions& options) {
  for (Computation* computation : module.ScheduledComputations())
    RETURN_IF_ERROR(FuseComputation(module, *computation, options));
  return true;
}

}  // namespace fusor

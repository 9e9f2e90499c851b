#include "compiler/fusion/fusion.h"

#include "compiler/fusion/grouping.h"
#include "compiler/fusion/product_groups.h"
#include "compiler/listener.h"
#include "ir/builder.h"
#include "support/status.h"

namespace fusor {
namespace {

using Copies = InstructionMap<Instruction*>;

template <typename Range>
Arrays CopiesOf(const Range& originals, const Copies& copies) {
  Arrays found;
  found.reserve(originals.size());
  for (const Instruction* original : originals) found.push_back(copies.at(original));
  return found;
}

Computation* Outline(Builder& caller, std::string_view name, const FusionView& view) {
  return caller.Function(name, {}, [&](Builder& b, const Arrays&) {
    Copies copies;
    for (const Instruction* input : view.inputs) {
      Instruction* parameter = b.Emit({.opcode = Opcode::kParameter,
                                       .shape = input->shape,
                                       .attributes = Position{std::ssize(copies)},
                                       .name = input->name});
      copies[input] = parameter;
    }
    for (const Instruction* op : view.body)
      copies[op] = b.Clone(*op, CopiesOf(op->operands, copies));
    return b.Pack(CopiesOf(view.outputs, copies));
  });
}

// One with a product goes by that product's name.
Instruction* EmitFusion(Builder& b, const FusionView& view, const Arrays& operands) {
  const Instruction* product = view.FindProduct();
  if (product == nullptr)
    return b.Emit({Opcode::kFusion, {}, operands, {}, {Outline(b, "fused", view)}});
  Instruction* fusion = b.Emit({.opcode = Opcode::kFusion,
                                .operands = operands,
                                .callees = {Outline(b, "product", view)},
                                .name = product->name,
                                .source = product->source});
  fusion->name = product->name;
  return fusion;
}

// Replaces a computation's instructions by the groups, which come in an order that they can run in.
absl::Status Rebuild(Module& module, Computation& computation, const std::vector<Group>& groups,
                     const CompileOptions& options) {
  // The new schedule is built after the old instructions, which then go.
  const ptrdiff_t old_size = std::ssize(computation.instructions());
  Builder b(module, computation);
  Copies copies;
  for (const Group& group : groups) {
    if (const Instruction* unfused = group.unfused) {
      copies[unfused] = b.Clone(*unfused, CopiesOf(unfused->operands, copies));
      copies[unfused]->name = unfused->name;
      continue;
    }
    Instruction* fusion = EmitFusion(b, group.view, CopiesOf(group.view.inputs, copies));
    for (const std::string& reason : group.reasons) {
      if (options.listener != nullptr) options.listener->OnKernel(*fusion->callees[0], reason);
    }
    const Instructions& outputs = group.view.outputs;
    for (int64_t i = 0; i < std::ssize(outputs); ++i)
      copies[outputs[i]] = outputs.size() == 1 ? fusion : b.Element(fusion, i);
  }
  RETURN_IF_ERROR(b.status());
  computation.set_root(copies.at(computation.root()));
  computation.Keep(
      {computation.instructions().begin() + old_size, computation.instructions().end()});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> FuseProducts(Module& module, const CompileOptions& options) {
  bool changed = false;
  for (Computation* computation : module.ScheduledComputations()) {
    const std::vector<Group> products = GroupProducts(*computation, options);
    if (products.empty()) continue;
    changed = true;
    InstructionMap<const Group*> group_ending_in;
    for (const Group& group : products) group_ending_in[group.view.outputs[0]] = &group;
    std::vector<Group> groups;
    for (const Instruction* op : computation->instructions())
      groups.push_back(group_ending_in.contains(op) ? *group_ending_in[op] : Group{op});
    RETURN_IF_ERROR(Rebuild(module, *computation, groups, options));
  }
  return changed;
}

absl::StatusOr<bool> FuseKernels(Module& module, const CompileOptions& options) {
  for (Computation* computation : module.ScheduledComputations()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->kind() == OpKind::kProduct) return Internal(op->name, " is in no fusion");
    }
    ASSIGN_OR_RETURN(const std::vector<Group> groups, GroupIntoKernels(*computation, options));
    RETURN_IF_ERROR(Rebuild(module, *computation, groups, options));
  }
  return true;
}

}  // namespace fusor

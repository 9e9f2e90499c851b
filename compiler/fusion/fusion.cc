#include "compiler/fusion/fusion.h"

#include "compiler/fusion/grouping.h"
#include "compiler/fusion/product_groups.h"
#include "compiler/listener.h"
#include "compiler/passes/simplify/dce.h"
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
                     Listener* listener) {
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
      if (listener != nullptr) listener->OnKernel(*fusion->callees[0], reason);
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

// The reasons for the first round's merges, by the product's name.
using Reasons = absl::flat_hash_map<std::string, std::vector<std::string>>;

absl::Status FuseEpilogues(Module& module, Computation& computation, const CompileOptions& options,
                           Reasons& reasons) {
  const std::vector<Group> products = GroupProducts(computation, options);
  if (products.empty()) return absl::OkStatus();
  InstructionMap<const Group*> group_ending_in;
  for (const Group& group : products) {
    group_ending_in[group.view.outputs[0]] = &group;
    reasons[group.view.FindProduct()->name] = group.reasons;
  }
  std::vector<Group> groups;
  for (const Instruction* op : computation.instructions())
    groups.push_back(group_ending_in.contains(op) ? *group_ending_in[op] : Group{op});
  return Rebuild(module, computation, groups, nullptr);
}

absl::Status FuseKernels(Module& module, Computation& computation, const CompileOptions& options,
                         Reasons& reasons) {
  Seeds seeds = Seeds::Of(computation, options.device);
  RETURN_IF_ERROR(seeds.OpenProducts(module, computation));
  ASSIGN_OR_RETURN(std::vector<Group> groups, GroupIntoKernels(computation, seeds, options));
  for (Group& group : groups) {
    if (const Instruction* product = group.view.FindProduct())
      group.reasons = Joined(reasons[product->name], group.reasons);
  }
  return Rebuild(module, computation, groups, options.listener);
}

}  // namespace

absl::StatusOr<bool> Fuse(Module& module, const CompileOptions& options) {
  absl::flat_hash_map<const Computation*, Reasons> reasons;
  for (Computation* computation : module.ScheduledComputations())
    RETURN_IF_ERROR(FuseEpilogues(module, *computation, options, reasons[computation]));
  RETURN_IF_ERROR(RemoveDeadCode(module).status());
  for (Computation* computation : module.ScheduledComputations())
    RETURN_IF_ERROR(FuseKernels(module, *computation, options, reasons[computation]));
  return true;
}

}  // namespace fusor

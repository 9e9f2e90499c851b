#include "compiler/fusion/seeds.h"

#include "absl/algorithm/container.h"
#include "compiler/fusion/kernel_roots.h"
#include "ir/builder.h"
#include "support/status.h"

namespace fusor {
namespace {

bool IsProductFusion(const Instruction* op) {
  return op->Is(Opcode::kFusion) && !IsKernel(*op) &&
         !std::holds_alternative<LibraryCall>(op->attributes);
}

// A copy of its body, under the same names.
Instruction* Open(const Instruction& fusion, Builder& b) {
  InstructionMap<Instruction*> copies;
  for (const Instruction* op : fusion.callees[0]->instructions()) {
    if (op->Is(Opcode::kParameter)) {
      copies[op] = fusion.operand(op->position());
      continue;
    }
    Arrays operands;
    for (const Instruction* operand : op->operands) operands.push_back(copies.at(operand));
    (copies[op] = b.Clone(*op, std::move(operands)))->name = op->name;
  }
  return copies.at(fusion.callees[0]->root());
}

}  // namespace

// An alias names an array that no kernel could write under the new shape, or that a kernel writes
// anyway before a library reads it.
Seeds Seeds::Of(const Computation& computation, const DeviceDescription& device) {
  Seeds seeds = {ChooseKernelRoots(computation, device)};
  InstructionSet library_operands;
  for (const Instruction* op : computation.instructions()) {
    if (op->Is(Opcode::kFusion)) library_operands.insert(op->operands.begin(), op->operands.end());
  }
  InstructionSet library_arrays = library_operands;
  for (const Instruction* op : library_operands) {
    if (op->Is(Opcode::kReshape)) library_arrays.insert(op->operand(0));
  }
  for (const Instruction* op : computation.instructions()) {
    if (!op->Is(Opcode::kReshape) || !seeds.roots.contains(op)) continue;
    const Instruction* source = op->operand(0);
    if (!IsFusible(*source) || RunsAlone(*source) ||
        (seeds.roots.contains(source) && library_arrays.contains(source)))
      seeds.aliases.insert(op);
  }
  return seeds;
}

absl::Status Seeds::OpenProducts(Module& module, Computation& computation) {
  // An alias between a product and a kernel would keep them apart, so both look through it.
  const auto users = UsersOf(computation);
  for (const Instruction* op : computation.instructions()) {
    const Arrays& readers = users.at(op);
    if (!aliases.contains(op) ||
        absl::c_any_of(readers, [](auto* reader) { return RunsAlone(*reader); }) ||
        !(IsProductFusion(op->operand(0)) || absl::c_any_of(readers, IsProductFusion)))
      continue;
    roots.erase(op);
    const auto looks_through = [](auto* reader) {
      return IsFusible(*reader) || IsProductFusion(reader);
    };
    if (op != computation.root() && absl::c_all_of(readers, looks_through)) aliases.erase(op);
  }

  Builder b(module, computation);
  computation.Rewrite([&](Instruction& op) -> Instruction* {
    if (!IsProductFusion(&op)) return nullptr;
    Instruction* result = Open(op, b);
    roots.emplace(result, "a product makes it");
    return result;
  });
  RETURN_IF_ERROR(b.status());
  Arrays left = computation.instructions();
  std::erase_if(left, IsProductFusion);
  computation.Keep(std::move(left));
  return absl::OkStatus();
}

}  // namespace fusor

#include "compiler/passes/products/shared_padding.h"

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;
using Users = InstructionMap<Arrays>;

Instruction* Unreshaped(Instruction* x) { return x->Is(kReshape) ? x->operand(0) : x; }

bool IsPaddedForAProduct(const Instruction& op, const Users& users) {
  const auto only_extends = [](const PaddingDim& dim) {
    return dim.low == 0 && dim.high >= 0 && dim.interior == 0;
  };
  return op.Is(kPad) && IsSplatOf(op.operand(1), 0) &&
         absl::c_all_of(op.get<Padding>(), only_extends) &&
         absl::c_any_of(users.at(&op), [](const Instruction* user) { return user->Is(kMatmul); });
}

// Whether it has other readers than the pad, and all are kernels.
bool IsAlsoReadByKernels(const Instruction* array, const Instruction& pad, const Users& users) {
  Arrays readers;
  for (Instruction* user : users.at(array))
    readers = Joined(readers, user->Is(kReshape) ? users.at(user) : Arrays{user});
  std::erase(readers, &pad);
  return !readers.empty() && absl::c_all_of(readers, [](const Instruction* reader) {
    return IsElementwise(reader->opcode) || reader->kind() == OpKind::kReduction;
  });
}

}  // namespace

absl::StatusOr<bool> SharePaddedOperands(Module& module) {
  InstructionMap<const Instruction*> pad_of;
  for (const Computation* computation : module.ScheduledComputations()) {
    const Users users = UsersOf(*computation);
    for (const Instruction* op : computation->instructions()) {
      if (!IsPaddedForAProduct(*op, users)) continue;
      const Instruction* array = Unreshaped(op->operand(0));
      if (IsElementwise(array->opcode) && IsAlsoReadByKernels(array, *op, users))
        pad_of[array] = op;
    }
  }
  InstructionMap<Instruction*> earlier_pads;
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (!pad_of.contains(&op)) return earlier_pads.contains(&op) ? earlier_pads[&op] : nullptr;
    const Instruction& pad = *pad_of[&op];
    const Dims& dims = pad.operand(0)->dims();
    Instruction* part = earlier_pads[&pad] = b.Pad(b.Reshape(&op, dims), pad.get<Padding>());
    for (int d = 0; d < std::ssize(dims); ++d) part = b.SliceAlong(part, d, {0, dims[d]});
    return b.Reshape(part, op.dims());
  });
}

}  // namespace fusor

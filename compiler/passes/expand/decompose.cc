#include "compiler/passes/expand/decompose.h"

#include "compiler/passes/expand/scalar_functions.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

absl::Status CheckFunctions(const Instruction& caller) {
  if (caller.kind() == OpKind::kControlFlow || caller.Is(kFusion)) return absl::OkStatus();
  for (const Computation* function : caller.callees) {
    if (const Instruction* op = FindNonScalarWork(*function)) {
      return Unimplemented("instruction ", op->name,
                           ": the function of a reduction, window, scatter or sort ",
                           "may hold only elementwise operations on scalars; got ", op->shape, " ",
                           NameOf(op->opcode));
    }
  }
  return absl::OkStatus();
}

Instruction* SplitSelectAndScatter(Instruction& op, Builder& b) {
  // Tap numbers as wide as the data let a thread select both in packed pairs. They must also stay
  // below the bit patterns of f16's infinity and NaNs.
  const int64_t taps = Product(SizesOf(op.get<Window>()));
  const Type number = ByteWidth(op.type()) <= 2 && taps <= 1 << 14 ? Type::kS16
                      : taps <= INT32_MAX                          ? Type::kS32
                                                                   : Type::kS64;
  Instruction* winners =
      b.Emit({kWindowSelect, {number, {}}, {op.operand(0)}, op.attributes, {op.callees[0]}});
  return b.Emit({kWindowScatter,
                 op.shape,
                 {winners, op.operand(1), op.operand(2)},
                 op.attributes,
                 {op.callees[1]}});
}

Instruction* SplitResults(Instruction& op, Builder& b) {
  std::vector<Instruction*> components;
  for (int64_t i = 0; i < std::ssize(op.shape.elements()); ++i) {
    Instruction component = op;
    component.component = i;
    components.push_back(b.Emit(std::move(component)));
  }
  return b.Tuple(components);
}

}  // namespace

absl::StatusOr<bool> DecomposeForFusion(Module& module) {
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const Instruction* op : computation->instructions()) RETURN_IF_ERROR(CheckFunctions(*op));
  }
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    if (op.Is(kSelectAndScatter)) return SplitSelectAndScatter(op, b);
    return (op.Is(kReduce) || op.Is(kReduceWindow)) && op.shape.is_tuple() ? SplitResults(op, b)
                                                                           : nullptr;
  });
}

}  // namespace fusor

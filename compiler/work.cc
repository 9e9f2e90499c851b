#include "compiler/work.h"

#include "compiler/backends/fusion_view.h"
#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

double OperationsOf(const Instruction& op) {
  if (op.kind() == OpKind::kProduct || op.Is(kDot) || op.Is(kConvolution))
    return 2 * Multiplications(op);
  if (op.kind() == OpKind::kReduction) return static_cast<double>(op.operand(0)->shape.count());
  const auto elements = static_cast<double>(op.shape.count());
  if (op.kind() == OpKind::kWindow)
    return elements * static_cast<double>(Product(SizesOf(op.get<Window>())));
  if (IsElementwise(op.opcode)) return op.Is(kMultiplyAdd) ? 2 * elements : elements;
  if (!op.Is(kFusion)) return 0;
  double operations = 0;
  for (const Instruction* part : op.callees[0]->instructions()) operations += OperationsOf(*part);
  return operations;
}

}  // namespace

void CountWork(const Module& module, proto::Executable& program) {
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const Instruction* op : computation->instructions()) {
      if (!op->Is(kFusion)) continue;
      program.set_operations(program.operations() + OperationsOf(*op));
      program.set_accessed_bytes(program.accessed_bytes() +
                                 static_cast<double>(FusionView::Of(*op).Bytes()));
    }
  }
}

}  // namespace fusor

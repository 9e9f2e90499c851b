#include "compiler/passes/expand/map_expander.h"

#include "compiler/passes/expand/scalar_functions.h"
#include "compiler/passes/pass.h"

namespace fusor {
namespace {

Instruction* MapOneAtATime(const Instruction& op, Builder& b) {
  const Dims flat = {op.shape.count()};
  Arrays state;
  for (Instruction* array : op.operands) state.push_back(b.Reshape(array, flat));
  state.push_back(b.Splat({op.type(), flat}, 0));
  state = b.Repeat(flat[0], state, [&](Builder& step, Instruction* position, Arrays arrays) {
    Arrays elements;
    for (size_t i = 0; i < op.operands.size(); ++i)
      elements.push_back(step.Take(arrays[i], 0, position));
    arrays.back() = step.Put(arrays.back(), 0, position, step.Inline(*op.callees[0], elements));
    return arrays;
  });
  return b.Reshape(state.back(), op.dims());
}

}  // namespace

absl::StatusOr<bool> ExpandMaps(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    if (!op.Is(Opcode::kMap) || op.shape.count() == 0) return nullptr;
    if (FindNonScalarWork(*op.callees[0]) != nullptr) return MapOneAtATime(op, b);
    return ApplyToArrays(b, *op.callees[0], op.operands)[0];
  });
}

}  // namespace fusor

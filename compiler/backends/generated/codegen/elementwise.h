// HLO's elementwise opcodes, with XLA's rules for their edge cases.
#pragma once

#include "compiler/backends/generated/codegen/kernel_builder.h"
#include "ir/module.h"

namespace fusor {

// The operands' types decide the arithmetic, so they may be wider than `op` says.
Value EmitElementwise(KernelBuilder& b, const Instruction& op, const Values& operands);

// Inlines a computation on scalars, lane by lane.
Values EmitScalarCall(KernelBuilder& b, const Computation& computation, const Values& arguments);

// `x direction y ? a : b`, two lanes to an instruction when all four have 16 bits.
Value EmitSelectWhere(KernelBuilder& b, Direction direction, Value x, Value y, Value if_true,
                      Value if_false);
// The same for `predicate(x, y) ? a : b`.
Value EmitSelectWhere(KernelBuilder& b, const Computation& predicate, Value x, Value y,
                      Value if_true, Value if_false);

}  // namespace fusor

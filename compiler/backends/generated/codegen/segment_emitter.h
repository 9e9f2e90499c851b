#pragma once

#include "compiler/backends/generated/codegen/elemental_emitter.h"

namespace fusor {

// One element of a segment-reduce: a loop over its rows, in order.
Value EmitSegment(ElementalEmitter& elements, const Instruction& op, const Index& index);

}  // namespace fusor

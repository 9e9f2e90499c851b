#pragma once

#include "compiler/backends/generated/codegen/elemental_emitter.h"

namespace fusor {

// One element of a reduce-window, window-select or window-scatter.
Value EmitWindow(ElementalEmitter& elements, const Instruction& op, const Index& index);

}  // namespace fusor

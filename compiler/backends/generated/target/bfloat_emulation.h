#pragma once

#include "llvm/IR/Function.h"

namespace fusor {

// Keeps every bf16 as an i16, and does its arithmetic in f32. LLVM's x86 backend has an emulation
// of its own, which loses the sign of some selects.
void EmulateBfloat(llvm::Function& function);

}  // namespace fusor

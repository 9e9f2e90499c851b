#pragma once

#include <string>
#include <vector>

#include "compiler/kernel_compiler.h"

namespace fusor {

// Turns a scheduled computation into an executable. `kernel_of` gives each fusion's kernel.
proto::Executable EmitThunks(const Computation& entry, const std::vector<CompiledKernel>& kernels,
                             const InstructionMap<int>& kernel_of, const std::string& arch);

// An executable whose only thunk is this kernel of `fusion`.
proto::Executable EmitAlone(const Instruction& fusion, const CompiledKernel& kernel,
                            const std::string& arch);

}  // namespace fusor

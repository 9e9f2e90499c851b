#pragma once

#include <string>
#include <vector>

#include "compiler/backends/generated/kernel_compiler.h"

namespace fusor {

// What runs each fusion and library call of a module.
struct Implementations {
  std::vector<CompiledKernel> kernels;
  InstructionMap<int> kernel_of;
  InstructionMap<proto::Thunk> library_call_of;
  // For the entry's instructions that are not on stream 0.
  InstructionMap<int> stream_of;
};

// Turns a scheduled computation into an executable.
proto::Executable EmitThunks(const Computation& entry, absl::Span<const Donation> donations,
                             const Implementations& chosen, const std::string& arch);

// An executable whose only thunk is this kernel of `fusion`.
proto::Executable EmitAlone(const Instruction& fusion, const CompiledKernel& kernel,
                            const std::string& arch);

}  // namespace fusor

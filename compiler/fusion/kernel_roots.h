#pragma once

#include "compiler/backends/fusion_view.h"
#include "compiler/index/index.h"
#include "runtime/device_description.h"

namespace fusor {

// Whether a generated kernel can compute it.
bool IsFusible(const Instruction& op);
// Whether its kernel can have no other output.
bool RunsAlone(const Instruction& op);
// Whether reshapes and transposes have nested so many divisions that the kernel should end here.
// Each one doubles the work of compiling the index, and multiplies its factors by a stride of
// `array`.
bool IsTangled(const Index& index, const Shape& array);

// The fusible instructions that, to begin with, each get a kernel and a buffer. Every other one is
// computed again inside each kernel that uses it, because that is cheaper than storing it. Each
// root comes with the reason that it is one.
InstructionMap<std::string_view> ChooseKernelRoots(const Computation& computation,
                                                   const DeviceDescription& device);

// Whether it moves the last dimension of an array that is worth a kernel of its own.
bool IsLargeTranspose(const Instruction& op);

}  // namespace fusor

// What things cost on a GPU, roughly. These only rank choices; the autotuner has the last word.
#pragma once

#include <initializer_list>

#include "compiler/backends/fitted.h"
#include "ir/module.h"
#include "runtime/device_description.h"

namespace fusor {

// Machine instructions for one element, its operands' aside.
double InstructionCost(const Instruction& op);

// The time of a kernel that only reads the operands and writes the result.
double MemoryUs(const Instruction& op, const DeviceDescription& device);

// The time for the whole chip to run this many thread-instructions.
double IssueUs(double instructions, const DeviceDescription& device);

// The time of work that is limited by several resources, which overlap well but not perfectly.
double Overlapped(std::initializer_list<double> times);

}  // namespace fusor

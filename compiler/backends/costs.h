// What things cost on a GPU, roughly. These only rank choices; the autotuner has the last word.
#pragma once

#include <initializer_list>

#include "ir/module.h"
#include "runtime/device_description.h"

namespace fusor {

// What one more kernel adds to a stream.
inline constexpr double kLaunchUs = 2.0;
// From issuing a load that misses every cache to using it, on a busy chip.
inline constexpr double kMemoryLatencyUs = 0.8;
inline constexpr double kCyclesPerUs = 1900;
inline constexpr int kSectorBytes = 32;
inline constexpr int kCacheLineBytes = 128;

// Machine instructions for one element, its operands' aside.
double InstructionCost(const Instruction& op);

// The time of a kernel that only reads the operands and writes the result.
double MemoryUs(const Instruction& op, const DeviceDescription& device);

// The time for the whole chip to run this many thread-instructions.
double IssueUs(double instructions, const DeviceDescription& device);

// The time of work that is limited by several resources, which overlap well but not perfectly.
double Overlapped(std::initializer_list<double> times);

}  // namespace fusor

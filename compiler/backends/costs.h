// What things cost on a GPU, roughly. These only rank choices; the autotuner has the last word.
#pragma once

#include <initializer_list>

#include "compiler/backends/fitted.h"
#include "compiler/backends/fusion_view.h"
#include "runtime/device_description.h"

namespace fusor {

// Machine instructions for one element, its operands' aside.
double InstructionCost(const Instruction& op);

// The time of the view's product at the chip's peak, or 0 if it has none.
double ArithmeticUs(const FusionView& view, const DeviceDescription& device);

// The time of a kernel, launch included.
double TotalUs(const fitted::TimeTerms& terms, const fitted::TimeTerms& weights,
               const DeviceDescription& device);

// The time of a launch that only moves the view's bytes.
double FloorUs(const FusionView& view, const DeviceDescription& device);

// The time of a library's call, from its bytes and its product's arithmetic.
double LibraryUs(const FusionView& view, const DeviceDescription& device);

// A step this short has nothing to gain from tuning.
inline double MostlyLaunchUs(const DeviceDescription& device) { return 2.5 * device.launch_us; }

// Between steps this short, it pays to launch the second before the first has ended.
inline double EarlyLaunchUs(const DeviceDescription& device) { return 5 * device.launch_us; }

// The time for the whole chip to run this many thread-instructions.
double IssueUs(double instructions, const DeviceDescription& device);

// The time of work that is limited by several resources, which overlap well but not perfectly.
double Overlapped(std::initializer_list<double> times);

}  // namespace fusor

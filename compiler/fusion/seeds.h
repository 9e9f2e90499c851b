#pragma once

#include "absl/status/status.h"
#include "compiler/backends/fusion_view.h"
#include "runtime/device_description.h"

namespace fusor {

// What merging starts from.
struct Seeds {
  static Seeds Of(const Computation& computation, const DeviceDescription& device);

  // Puts each product's fusion back into the computation, as a root like any other. The roots
  // around it stay, so a library can still run it unless a merge promises better.
  absl::Status OpenProducts(Module& module, Computation& computation);

  // Each gets a step and a buffer, for the reason given.
  InstructionMap<std::string_view> roots;
  // Reshapes that are only another name for an array, and need no step.
  InstructionSet aliases;
};

}  // namespace fusor

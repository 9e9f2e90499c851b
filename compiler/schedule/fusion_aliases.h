// Which of a fusion's outputs can lie where one of its inputs does.
#pragma once

#include <vector>

#include "ir/module.h"

namespace fusor {

// How an output of a step stands to one of its inputs. Tuples are flattened on both sides.
struct Alias {
  enum class Kind : uint8_t {
    // The output is the input.
    kUnchanged,
    // The output may take the input's memory.
    kOverwrites,
    // The output must start with the input's contents: in the same memory, or else as a copy.
    kUpdates,
    // The same, but the step also reads the input, which must stay as it is.
    kUpdatesCopy,
  };

  Kind kind;
  int output;
  int input;
};

// For the kernels that are made to work in place: scatters, sorts, and bundles of scatters.
std::vector<Alias> InPlaceAliases(const Computation& fused);

// Whether each element of the input is read only to compute the outputs' elements at the same
// index, that output's among them. Such a kernel is right even if the two share memory.
bool ToleratesAlias(const Computation& fused, int output, int input);

}  // namespace fusor

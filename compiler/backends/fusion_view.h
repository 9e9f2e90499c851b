#pragma once

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/module.h"

namespace fusor {

using Instructions = std::vector<const Instruction*>;
using InstructionSet = absl::flat_hash_set<const Instruction*>;

// The instructions of one step, seen in place. Fusion weighs a merge by planning a view of the
// unfused graph, and the emitters later take the same view of the fused computation.
struct FusionView {
  // Everything that `outputs` depend on, as far as the instructions that `is_input` accepts.
  static FusionView Of(Instructions outputs, absl::FunctionRef<bool(const Instruction*)> is_input);
  // The inputs are the computation's parameters, in order.
  static FusionView Of(const Computation& fused);
  static FusionView Of(const Instruction& fusion);

  bool IsInput(const Instruction* instruction) const { return input_set.contains(instruction); }
  bool HasReduction() const;
  // Its matmul or conv, or null.
  const Instruction* FindProduct() const;
  // The first array on the way back that is an input, or no reshape.
  const Instruction* BehindReshapes(const Instruction* array) const;
  // The outputs' arrays, with tuples flattened.
  std::vector<Shape> Results() const;
  // One read of each input and one write of each output.
  int64_t Bytes() const;

  Instructions inputs;
  // Operands come first. Includes the outputs and not the inputs.
  Instructions body;
  Instructions outputs;
  InstructionSet input_set;
  // Set if a backend has claimed the fusion.
  const LibraryCall* library_call = nullptr;
};

// Whether it is a fusion that no library has a part in, and so one generated kernel.
bool IsKernel(const Instruction& op);

}  // namespace fusor

#pragma once

#include <vector>

#include "ir/module.h"

namespace fusor {

// Whether the instruction becomes a thunk, as opposed to naming arrays that exist.
inline bool DoesWork(const Instruction& op) {
  return op.Is(Opcode::kFusion) || op.kind() == OpKind::kLibrary ||
         op.kind() == OpKind::kControlFlow;
}

// Who writes and who reads each array of a fused computation, seen through tuples and reshapes.
struct Dataflow {
  static constexpr int kNobody = -1;

  struct Array {
    int64_t bytes;
    // kNobody for an argument or a constant.
    int writer;
    std::vector<int> readers;
    bool is_result = false;
  };

  // An instruction that does work. No array is listed twice.
  struct Step {
    Instruction* op;
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  explicit Dataflow(const Computation& computation);

  // Whether it reads only arguments and constants.
  bool IsSource(const Step& step) const;
  // Whether no step reads what it writes.
  bool IsSink(const Step& step) const;

  // Zero for an argument, a constant or a result.
  int64_t ArenaBytes(int array) const;
  // The arena bytes in use during each step.
  std::vector<int64_t> LiveBytes() const;

  std::vector<Array> arrays;
  // In the computation's order.
  std::vector<Step> steps;
  InstructionMap<std::vector<int>> arrays_of;
};

// Puts the steps in this order, and each other instruction as early as it can be.
void Reorder(Computation& computation, const std::vector<Instruction*>& steps);

}  // namespace fusor

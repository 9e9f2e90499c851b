#pragma once

#include <vector>

#include "compiler/schedule/fusion_aliases.h"
#include "ir/module.h"

namespace fusor {

// Whether the instruction becomes a thunk, as opposed to naming arrays that exist.
inline bool DoesWork(const Instruction& op) {
  return op.Is(Opcode::kFusion) || op.kind() == OpKind::kControlFlow;
}

// Who writes and who reads each array of a fused computation, seen through tuples and reshapes, and
// which arrays share a buffer if its steps run in their present order.
struct AliasAnalysis {
  static constexpr int kNone = -1;

  struct Array {
    int64_t bytes;
    // kNone for an argument or a constant.
    int writer;
    std::vector<int> readers;
    bool is_result = false;
    // For a result: the argument whose memory the caller may pass for it.
    int donor = kNone;
    // The first of the arrays that pass one buffer on, each updating the one before in place.
    int buffer = kNone;
  };

  // An instruction that does work.
  struct Step {
    Instruction* op;
    // With no array listed twice.
    std::vector<int> inputs;
    std::vector<int> outputs;
    // By position in `operands` and `outputs`.
    std::vector<Alias> aliases;
    std::vector<int> operands;
  };

  // A loop's body may update an argument in place, if that is how it makes the same result.
  explicit AliasAnalysis(const Computation& computation, bool is_loop_body = false);
  // Of the entry, with its donations.
  explicit AliasAnalysis(const Module& module);

  // Whether it reads only arguments and constants.
  bool IsSource(const Step& step) const;
  // Whether no step reads what it writes.
  bool IsSink(const Step& step) const;

  // Zero for an argument, a constant or a result.
  int64_t ArenaBytes(int array) const;
  // The arena bytes in use during each step, if no array shared a buffer.
  std::vector<int64_t> LiveBytes() const;

  std::vector<Array> arrays;
  // In the computation's order.
  std::vector<Step> steps;
  InstructionMap<std::vector<int>> arrays_of;
  std::vector<int> arguments;
  std::vector<int> results;
  // For each array: itself, unless a loop only passed it through, and then the one that it is.
  std::vector<int> originals;

 private:
  void Define(Instruction& op);
  void ShareBuffers(bool is_loop_body);
};

// Puts the steps in this order, and each other instruction as early as it can be.
void Reorder(Computation& computation, const std::vector<Instruction*>& steps);

}  // namespace fusor

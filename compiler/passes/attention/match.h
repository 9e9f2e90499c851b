#pragma once

#include "compiler/passes/attention/scores.h"

namespace fusor {

// An attention that a graph spells out, perhaps with its gradient.
struct AttentionMatch {
  enum class Role : uint8_t { kY, kDq, kDk, kDv };

  // A dot that computes one of the attention's results.
  struct Result {
    Labelled dot;
    Role role;
    double factor;
  };

  // Nothing unless only such dots depend on the softmax, so that its weights need not be stored.
  static std::optional<AttentionMatch> Of(Instruction* exponential, const Computation& computation,
                                          const InstructionMap<Arrays>& users,
                                          const InstructionMap<size_t>& positions);

  Scores scores;
  Labelled v;
  // Null without a gradient.
  Labelled dy;
  // In the computation's order.
  std::vector<Result> results;
};

}  // namespace fusor

#pragma once

#include <cmath>

#include "compiler/passes/attention/scores.h"

namespace fusor {

// An attention that a graph spells out, perhaps with its gradient.
struct AttentionMatch {
  enum class Role : uint8_t { kY, kDq, kDk, kDv };

  // A dot that computes one of the attention's results.
  struct Result {
    // The two passes round their scales alike, but may apply them in other ways.
    bool IsScaled() const { return std::abs(factor - 1) > 1e-6; }

    Labelled dot;
    Role role;
    double factor;
  };

  // Those whose softmax only such dots depend on, so that its weights need not be stored. With
  // `allows_stacks`, a loop may also keep what depends on it for the gradient.
  static std::vector<AttentionMatch> FindAll(const Computation& computation,
                                             bool allows_stacks = false);

  Scores scores;
  Labelled v;
  // Null without a gradient.
  Labelled dy;
  // In the computation's order.
  std::vector<Result> results;
  // Whether an array with a value for each score is stacked.
  bool is_stacked = false;
};

}  // namespace fusor

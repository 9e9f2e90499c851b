// Scaled dot-product attention in primitives.
#pragma once

#include <array>
#include <optional>

#include "ir/builder.h"

namespace fusor {

// A call to `attention` or `attention_grad`. The arrays that it lacks are null.
struct Attention {
  // Empty for any other instruction, and for a malformed call.
  static std::optional<Attention> Of(const Instruction& op);

  bool is_gradient() const { return dy != nullptr; }
  // [batch, heads, queries, keys]
  Dims ScoreDims() const;
  // In the order of the op's operands.
  std::array<Instruction**, 10> Operands() {
    return {&q, &k, &v, &y, &log_sum_exp, &dy, &bias, &query_lengths, &key_lengths, &seed};
  }

  // (y, log_sum_exp), or (dq, dk, dv) and perhaps dbias.
  Arrays Expand(Builder& b) const;
  // Which scores count, or null if all do.
  Instruction* Mask(Builder& b) const;
  // From the gradient of every score.
  Instruction* SumForBias(Builder& b, Instruction* score_gradients) const;

  // Each is [batch, heads, length, depth].
  Instruction* q = nullptr;
  Instruction* k = nullptr;
  Instruction* v = nullptr;
  Instruction* y = nullptr;
  Instruction* dy = nullptr;
  Instruction* log_sum_exp = nullptr;
  // Any of its dimensions may be 1.
  Instruction* bias = nullptr;
  Instruction* query_lengths = nullptr;
  Instruction* key_lengths = nullptr;
  Instruction* seed = nullptr;

  double scale = 1;
  double dropout = 0;
  bool is_causal = false;
  // How many keys a query sees, its own among them. 0 for no limit.
  int64_t window = 0;
  bool full_precision = false;
  bool wants_bias_gradient = false;
  // Whether the gradient's sums may have another order on each run.
  bool may_vary = false;
};

// An array with 1 for some of these dimensions, repeated along those.
Instruction* Stretched(Builder& b, Instruction* x, const Dims& dims);
// Whether each element's place along a dimension is within the length of its batch entry.
Instruction* IsWithinLengths(Builder& b, Instruction* lengths, const Dims& dims, int64_t dimension);

}  // namespace fusor

// Local response normalization in primitives.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace fusor {

// x / (bias + alpha * the sum of squares within `range`) ^ beta, along the depth.
struct Lrn {
  // Of a call to `lrn` or `lrn_grad`. Empty for any other instruction, and for a malformed call.
  static std::optional<Lrn> Of(const Instruction& op);

  // From (x) or (x, dy), each seen as `view`.
  Instruction* Expand(Builder& b, const Arrays& operands) const;

  int64_t range = 0;
  double bias = 0;
  double alpha = 0;
  double beta = 0;
  bool wraps = false;
  // [outer, depth within a segment, inner]
  Dims view;
};

}  // namespace fusor

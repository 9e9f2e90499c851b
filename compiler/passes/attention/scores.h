#pragma once

#include "compiler/passes/attention/bands.h"

namespace fusor {

// What goes into a softmax, if that is a scaled product of 16-bit queries and keys that is large
// enough for a fused attention to pay.
struct Scores {
  // From the softmax's exp(x - max(x)). The axes are the dimensions of that.
  static std::optional<Scores> Of(Instruction* exponential);

  // Whether all the masks together only hide the keys after each query, or those before its window.
  // If so this sets `visible`.
  bool ResolveMasks();
  // Of a mask in the scores' own terms.
  std::optional<Band> BandOf(const Labelled& mask) const {
    return Band::Of(mask, query_axes.back(), key_axis);
  }

  // A select or an add that may hide scores.
  struct Mask {
    Labelled step;
    // The operand that has the scores.
    int position;
    // What they are multiplied by afterwards.
    double later_scale;
  };

  Labelled terms;
  Labelled q;
  Labelled k;
  Dims batch_axes;
  // All but the last are heads that share their keys.
  Dims query_axes;
  int64_t key_axis = 0;
  double scale = 1;
  std::vector<Mask> masks;
  Band visible;
};

// Whether a conversion changes no value.
bool IsWidening(const Instruction& convert);

}  // namespace fusor

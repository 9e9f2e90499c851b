// The codes of the floats of 8 bits or fewer.
#pragma once

#include "ir/shape.h"

namespace fusor {

struct PackedFloat {
  explicit PackedFloat(Type type);

  double Decode(int code) const;
  // Rounds to nearest, and a tie to the even code.
  int Encode(double value) const;

  int mantissa_bits;
  int bias;
  // 0 for f8e8m0fnu, which holds only positive powers of two: no zero and no subnormals.
  int sign_bit;
  // The codes without a sign. A type of only numbers overflows to `largest`, and has 0 for NaN.
  int largest;
  int overflow;
  int nan;
  bool has_infinity;
  bool has_negative_zero;
};

}  // namespace fusor

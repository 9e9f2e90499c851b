#include "ir/packed_floats.h"

#include <algorithm>
#include <cmath>

namespace fusor {

using enum TypeInfo::Specials;

PackedFloat::PackedFloat(Type type)
    : mantissa_bits(InfoOf(type).mantissa_bits),
      bias(InfoOf(type).bias),
      has_infinity(InfoOf(type).specials == kInfinitiesAndNans),
      has_negative_zero(InfoOf(type).specials != kNanAtNegativeZero) {
  const TypeInfo& info = InfoOf(type);
  const int codes = 1 << (info.exponent_bits + mantissa_bits);
  sign_bit = codes % (1 << info.bits);
  largest = codes - 1 - (has_infinity ? 1 << mantissa_bits : info.specials == kNanAtTop ? 1 : 0);
  overflow = info.specials == kNone ? largest : largest + 1;
  nan = info.specials == kNone ? 0 : overflow + (has_infinity ? 1 << (mantissa_bits - 1) : 0);
}

double PackedFloat::Decode(int code) const {
  if (sign_bit == 0) return code == nan ? NAN : std::ldexp(1, code - bias);
  if (!has_negative_zero && code == nan) return NAN;
  const int size = code & (sign_bit - 1);
  const int binade = std::max((size >> mantissa_bits) - 1, 0);
  double value = std::ldexp(size - (binade << mantissa_bits), binade + 1 - bias - mantissa_bits);
  if (size > largest) value = has_infinity && size == overflow ? INFINITY : NAN;
  return (code & sign_bit) != 0 ? -value : value;
}

int PackedFloat::Encode(double value) const {
  if (sign_bit == 0 && !(value > 0)) return nan;
  const double size = std::min(std::abs(value), 0x1p200);
  int code = nan;
  if (!std::isnan(value)) {
    const int lowest = sign_bit == 0 ? -bias : 1 - bias;
    const int exponent = size == 0 ? lowest : std::max(std::ilogb(size), lowest);
    code = ((exponent - lowest) << mantissa_bits) +
           static_cast<int>(std::nearbyint(std::ldexp(size, mantissa_bits - exponent)));
    code = std::min(sign_bit == 0 ? std::max(code - 1, 0) : code, overflow);
  }
  return std::signbit(value) && (code != 0 || has_negative_zero) ? code | sign_bit : code;
}

}  // namespace fusor

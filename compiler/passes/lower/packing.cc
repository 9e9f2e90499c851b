#include "compiler/passes/lower/packing.h"

#include <cmath>

#include "ir/packed_floats.h"

namespace fusor {
namespace {

constexpr TypeInfo kSingle = InfoOf(Type::kF32);

Term UnpackFloat(Term bytes, const PackedFloat& format) {
  const Term code = bytes.To(Type::kS32);
  const Term size = format.sign_bit == 0 ? code : code & (format.sign_bit - 1);
  const Term normal = ((size << (kSingle.mantissa_bits - format.mantissa_bits)) +
                       ((kSingle.bias - format.bias) << kSingle.mantissa_bits))
                          .Bitcast(Type::kF32);
  const Term lowest =
      format.sign_bit == 0 ? normal.Like(format.Decode(0)) : size.To(Type::kF32) * format.Decode(1);
  Term value = Where(size < (1 << format.mantissa_bits), lowest, normal);
  value = Where(size > format.largest, NAN, value);
  if (format.has_infinity) value = Where(size.Equals(format.overflow), INFINITY, value);
  if (format.sign_bit == 0) return value;
  const Term sign = Where((code & format.sign_bit) > 0, INT32_MIN, code.Like(0));
  value = (value.Bitcast(Type::kS32) | sign).Bitcast(Type::kF32);
  return format.has_negative_zero ? value : Where(code.Equals(format.nan), NAN, value);
}

Term PackFloat(Term value, const PackedFloat& format) {
  // f32 would round an f64 twice, and has no normal number for the least power of two.
  value = value.To(value.type() == Type::kF64 || format.sign_bit == 0 ? Type::kF64 : Type::kF32);
  const TypeInfo& wide = InfoOf(value.type());
  const Type word = IntegerOfBits(wide.bits, false);
  const int dropped = wide.mantissa_bits - format.mantissa_bits;
  const int rebias = (wide.bias - format.bias) << format.mantissa_bits;
  if (format.sign_bit == 0) {
    const Term rounded = (value.Bitcast(word) + std::ldexp(1, dropped - 1)) >> dropped;
    const Term code = (rounded.To(Type::kS32) - rebias).Max(0).Min(format.overflow);
    return Where(value > 0, code, format.nan).To(Type::kU8);
  }

  // Adding a large power of two rounds the size, and leaves its significand in the low bits.
  const int unit = 1 << format.mantissa_bits;
  const double overflow = std::ldexp(unit + format.overflow % unit,
                                     format.overflow / unit - format.bias - format.mantissa_bits);
  const Term size = value.Abs().Min(overflow);
  const Term exponent = size.Max(format.Decode(unit)).Bitcast(word) >> wide.mantissa_bits;
  const Term sum = size + ((exponent + dropped) << wide.mantissa_bits).Bitcast(value.type());
  Term code = (sum.Bitcast(word) + (exponent << format.mantissa_bits)).To(Type::kS32);
  code = Where(value.IsNan(), format.nan, (code - (rebias + unit)) & 0xFF);
  const Term has_sign = format.has_negative_zero ? value.HasSignBit() : (value < 0) & (code > 0);
  return Where(has_sign, code | format.sign_bit, code).To(Type::kU8);
}

}  // namespace

Type UnpackedType(Type packed) {
  return IsFloat(packed) ? Type::kF32 : IntegerOfBits(8, IsSigned(packed));
}

Term Unpack(Term bytes, Type packed) {
  if (IsFloat(packed)) return UnpackFloat(bytes, PackedFloat(packed));
  const int sign_bit = IsSigned(packed) ? 1 << (BitWidth(packed) - 1) : 0;
  return ((bytes & ((1 << BitWidth(packed)) - 1)).To(UnpackedType(packed)) ^ sign_bit) - sign_bit;
}

Term Pack(Term value, Type packed) {
  if (IsFloat(packed)) return PackFloat(value, PackedFloat(packed));
  const int codes = 1 << BitWidth(packed);
  const int lowest = IsSigned(packed) ? -codes / 2 : 0;
  if (IsFloat(value.type())) value = value.To(Type::kS8).Max(lowest).Min(lowest + codes - 1);
  return value.To(Type::kU8) & (codes - 1);
}

}  // namespace fusor

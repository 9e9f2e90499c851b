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
  const Term size = value.Abs();
  const Term bits = size.Bitcast(IntegerOfBits(wide.bits, false));
  const int dropped = wide.mantissa_bits - format.mantissa_bits;
  const Term goes_up_on_a_tie = format.sign_bit == 0 ? bits.Like(1) : (bits >> dropped) & 1;
  const Term rounded = (bits + goes_up_on_a_tie + (std::ldexp(1, dropped - 1) - 1)) >> dropped;
  Term code = rounded.To(Type::kS32) - ((wide.bias - format.bias) << format.mantissa_bits);
  if (format.sign_bit == 0)
    return Where(value > 0, code.Max(0).Min(format.overflow), format.nan).To(Type::kU8);

  const Term subnormal = (size * (1 / format.Decode(1)))(Opcode::kRoundToEven).To(Type::kS32);
  code = Where(size < format.Decode(1 << format.mantissa_bits), subnormal, code);
  code = Where(value.IsNan(), format.nan, code.Min(format.overflow));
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

#include "ir/evaluator/scalar_ops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>
#include <limits>

#include "ir/evaluator/complex_ops.h"

namespace fusor {
namespace {

using enum Opcode;

// Holds every value of every integer type.
using Wide = __int128;

Wide Widen(Type type, Scalar value) {
  return type == Type::kU64 ? Wide{static_cast<uint64_t>(value.integer)} : Wide{value.integer};
}

double Maximum(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

double Minimum(double a, double b) { return -Maximum(-a, -b); }

double ReducePrecision(double x, Type type, FloatFormat format) {
  if (!std::isfinite(x) || x == 0) return x;
  const int exponent_bits = InfoOf(IsPacked(type) ? Type::kF32 : type).exponent_bits;
  const auto bias = [](int bits) { return (1 << (bits - 1)) - 1; };
  // Subnormals keep the spacing of the type's smallest normal exponent.
  const int exponent = std::max(std::ilogb(x), 1 - bias(exponent_bits));
  const int spacing = exponent - std::min(format.mantissa_bits, 52);
  const double steps = std::ldexp(x, -spacing);
  // With no mantissa, a tie goes to the even exponent field.
  const bool tie_down = format.mantissa_bits == 0 && std::abs(steps) == 1.5 && exponent % 2 != 0;
  x = std::ldexp(tie_down ? std::trunc(steps) : std::nearbyint(steps), spacing);
  if (format.exponent_bits >= exponent_bits || x == 0) return x;
  if (std::ilogb(x) > bias(format.exponent_bits)) return std::copysign(INFINITY, x);
  return std::ilogb(x) < 1 - bias(format.exponent_bits) ? std::copysign(0.0, x) : x;
}

double ApplyToFloats(const Instruction& op, double a, double b, double c) {
  switch (op.opcode) {
    case kAbs: return std::abs(a);
    case kAcos: return std::acos(a);
    case kAcosh: return std::acosh(a);
    case kAdd: return a + b;
    case kAsin: return std::asin(a);
    case kAsinh: return std::asinh(a);
    case kAtan2: return std::atan2(a, b);
    case kAtanh: return std::atanh(a);
    case kCbrt: return std::cbrt(a);
    case kCeil: return std::ceil(a);
    case kClamp: return Minimum(Maximum(a, b), c);
    case kCos: return std::cos(a);
    case kCosh: return std::cosh(a);
    case kDivide: return a / b;
    case kErf: return std::erf(a);
    case kExp: return std::exp(a);
    case kExp2: return std::exp2(a);
    case kExpm1: return std::expm1(a);
    case kFloor: return std::floor(a);
    case kLog: return std::log(a);
    case kLog1p: return std::log1p(a);
    case kLog2: return std::log2(a);
    case kLog10: return std::log10(a);
    case kLogistic: return 1 / (1 + std::exp(-a));
    case kMaximum: return Maximum(a, b);
    case kMinimum: return Minimum(a, b);
    case kMultiply: return a * b;
    case kMultiplyAdd: return std::fma(a, b, c);
    case kNegate: return -a;
    case kPower: return std::pow(a, b);
    case kReducePrecision: return ReducePrecision(a, op.type(), op.get<FloatFormat>());
    case kRemainder: return std::fmod(a, b);
    case kRoundAwayFromZero: return std::round(a);
    case kRoundToEven: return std::nearbyint(a);
    case kRsqrt: return 1 / std::sqrt(a);
    case kSign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a);
    case kSin: return std::sin(a);
    case kSinh: return std::sinh(a);
    case kSqrt: return std::sqrt(a);
    case kSubtract: return a - b;
    case kTan: return std::tan(a);
    case kTanh: return std::tanh(a);
    case kBitcastConvert:
    case kCompare:
    case kConvert:
    case kIsFinite:
    case kSelect:
    FUSOR_CASES(INTEGER)
    FUSOR_CASES(ARRAY) break;
  }
  __builtin_unreachable();
}

Wide IntegerPower(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result *= square;
    square *= square;
  }
  return result;
}

uint64_t Philox(uint64_t counter, uint32_t key) {
  for (int round = 0; round < 10; ++round, key += 0x9E3779B9)
    counter = std::rotl((counter & UINT32_MAX) * 0xD256D193, 32) ^ (counter >> 32) ^ key;
  return counter;
}

// The caller wraps the result to the type's width.
Wide ApplyToIntegers(Opcode opcode, Type type, Wide a, Wide b, Wide c) {
  const int width = BitWidth(type);
  const auto bits_of = [&](Wide x) {
    return static_cast<uint64_t>(x) << (64 - width) >> (64 - width);
  };
  const uint64_t bits = bits_of(a);
  const int shift = static_cast<int>(std::min<uint64_t>(bits_of(b), width));
  switch (opcode) {
    case kAbs: return a < 0 ? -a : a;
    case kAdd: return a + b;
    case kAnd: return a & b;
    case kClamp: return std::min(std::max(a, b), c);
    case kCountLeadingZeros: return std::countl_zero(bits) - (64 - width);
    case kDivide: return b == 0 ? -1 : a / b;
    case kMaximum: return std::max(a, b);
    case kMinimum: return std::min(a, b);
    case kMultiply: return Wide{static_cast<uint64_t>(a) * static_cast<uint64_t>(b)};
    case kMultiplyHigh:
      return static_cast<Wide>(static_cast<__uint128_t>(a) * static_cast<__uint128_t>(b) >> width);
    case kNegate: return -a;
    case kNot: return type == Type::kPred ? 1 - a : ~a;
    case kOr: return a | b;
    case kPhilox: return Philox(bits, static_cast<uint32_t>(b));
    case kPopulationCount: return std::popcount(bits);
    case kPower: return IntegerPower(a, b);
    case kRemainder: return b == 0 ? a : a % b;
    case kShiftLeft: return Wide{bits} << shift;
    case kShiftRightArithmetic:
      return Wide{static_cast<int64_t>(bits << (64 - width))} >> (64 - width + shift);
    case kShiftRightLogical: return Wide{bits} >> shift;
    case kSign: return std::clamp<Wide>(a, -1, 1);
    case kSubtract: return a - b;
    case kXor: return a ^ b;
    case kBitcastConvert:
    case kCompare:
    case kConvert:
    case kSelect:
    FUSOR_CASES(FLOAT)
    FUSOR_CASES(ARRAY) break;
  }
  __builtin_unreachable();
}

Scalar Predicate(bool value) { return Scalar::Integer(value ? 1 : 0); }

}  // namespace

bool Compare(Comparison comparison, Type type, Scalar a, Scalar b) {
  std::partial_ordering order = Widen(type, a) <=> Widen(type, b);
  if (IsInexact(type)) {
    order = comparison.total_order ? std::partial_ordering(std::strong_order(a.real, b.real))
                                   : a.real <=> b.real;
    if (std::is_eq(order)) order = a.imaginary <=> b.imaginary;
  }
  switch (comparison.direction) {
    case Direction::kEq: return std::is_eq(order);
    case Direction::kNe: return std::is_neq(order);
    case Direction::kGe: return std::is_gteq(order);
    case Direction::kGt: return std::is_gt(order);
    case Direction::kLe: return std::is_lteq(order);
    case Direction::kLt: return std::is_lt(order);
  }
  return false;
}

Scalar ConvertScalar(Scalar value, Type from, Type to) {
  if (IsComplex(from) && IsComplex(to)) return Narrow(to, value);
  if (to == Type::kPred)
    return Predicate(IsInexact(from) ? ToComplex(value) != 0.0 : value.integer != 0);
  from = PartType(from);
  to = PartType(to);
  if (IsFloat(from) == IsFloat(to)) return Narrow(to, value);
  if (IsFloat(to)) {
    const Wide whole = Widen(from, value);
    // Through double, a 64-bit integer would be rounded twice on its way to f32.
    return Narrow(to, Scalar::Real(to == Type::kF64 ? static_cast<double>(whole)
                                                    : static_cast<float>(whole)));
  }
  if (std::isnan(value.real)) return Scalar::Integer(0);
  const Wide limit = Wide{1} << (BitWidth(to) - (IsSigned(to) ? 1 : 0));
  const auto whole = static_cast<Wide>(std::clamp(value.real, -0x1p65, 0x1p65));
  return Scalar::Integer(
      static_cast<int64_t>(std::clamp(whole, IsSigned(to) ? -limit : 0, limit - 1)));
}

Scalar ApplyElementwise(const Instruction& op, absl::Span<const Scalar> operands) {
  const Type type = op.operands.back()->type();
  const Scalar a = operands.front();
  const Scalar b = operands[operands.size() / 2];
  const Scalar c = operands.back();
  if (op.Is(kSelect)) return a.integer != 0 ? b : c;
  if (op.Is(kConvert)) return ConvertScalar(a, type, op.type());
  if (op.Is(kCompare)) return Predicate(Compare(op.get<Comparison>(), type, a, b));
  if (op.Is(kIsFinite)) return Predicate(std::isfinite(a.real));
  if (op.Is(kComplex)) return Scalar::Complex(a.real, c.real);
  if (op.Is(kReal)) return a;
  if (op.Is(kImag)) return Scalar::Real(a.imaginary);
  if (IsComplex(type))
    return FromComplex(ApplyToComplex(op.opcode, ToComplex(a), ToComplex(b), ToComplex(c)));
  if (IsFloat(type)) {
    const Scalar exact = Scalar::Real(ApplyToFloats(op, a.real, b.real, c.real));
    return IsPacked(type) ? Narrow(Type::kF32, exact) : exact;  // They are computed in f32.
  }
  const Wide result =
      ApplyToIntegers(op.opcode, type, Widen(type, a), Widen(type, b), Widen(type, c));
  return Narrow(type, Scalar::Integer(static_cast<int64_t>(result)));
}

}  // namespace fusor

#include "compiler/passes/lower/complex_math.h"

#include <cmath>

namespace fusor {
namespace {

using enum Opcode;
using Z = ComplexTerm;

Z Choose(Term condition, Z z, Z w) {
  return {Where(condition, z.real, w.real), Where(condition, z.imaginary, w.imaginary)};
}
Z Number(Z like, double real) { return {like.real.Like(real), like.real.Like(0)}; }
Term IsNumber(Z z, double real) { return z.real.Equals(real) & z.imaginary.Equals(0); }
Term WithSignOf(Term size, Term sign) { return Where(sign.HasSignBit(), -size, size); }
// With no NaN from 0 * inf.
Term ScaleUnlessZero(Term x, Term factor) { return Where(x.Equals(0), x, x * factor); }

Z Add(Z z, Z w) { return {z.real + w.real, z.imaginary + w.imaginary}; }
Z Subtract(Z z, Z w) { return {z.real - w.real, z.imaginary - w.imaginary}; }
Z Negate(Z z) { return {-z.real, -z.imaginary}; }
Z Conjugate(Z z) { return {z.real, -z.imaginary}; }
Z Shift(Z z, double real) { return {z.real + real, z.imaginary}; }
Z TimesI(Z z) { return {-z.imaginary, z.real}; }
Z OverI(Z z) { return {z.imaginary, -z.real}; }
Z Over(Z z, Term divisor) { return {z.real / divisor, z.imaginary / divisor}; }

Z Multiply(Z z, Z w) {
  return {z.real * w.real - z.imaginary * w.imaginary, z.real * w.imaginary + z.imaginary * w.real};
}

// Smith's method, which squares nothing.
Z Divide(Z z, Z w) {
  const Term is_steep = w.real.Abs() < w.imaginary.Abs();
  const auto [a, b] = Choose(is_steep, OverI(z), z);
  const auto [c, d] = Choose(is_steep, OverI(w), w);
  const Term slope = Where(d.Equals(0), 0, d / c);
  return Over({a + ScaleUnlessZero(slope, b), b - ScaleUnlessZero(slope, a)}, c + d * slope);
}

// |z| is large * sqrt(1 + ratio^2).
struct Sides {
  explicit Sides(Z z)
      : is_infinite(z.real.Abs().Equals(INFINITY) | z.imaginary.Abs().Equals(INFINITY)),
        large(z.real.Abs().Max(z.imaginary.Abs())),
        small(z.real.Abs().Min(z.imaginary.Abs())),
        ratio(Where(large.Equals(0), 0, small / large)) {}

  Term is_infinite;
  Term large;
  Term small;
  Term ratio;
};

Term Angle(Z z) { return z.imaginary(kAtan2, z.real); }

// NaN for an infinite angle.
Z ExpOfAngle(Z z) {
  // exp(x) alone may overflow where its product with a sine does not.
  const Term whole = z.real(kExp);
  const Term half = (z.real * 0.5)(kExp);
  const auto scale = [&](Term x) {
    return Where(x.Equals(0), x, Where(whole.Equals(INFINITY), x * half * half, x * whole));
  };
  return {scale(z.imaginary(kCos)), scale(z.imaginary(kSin))};
}

Z Exp(Z z) { return Choose(z.real.Equals(-INFINITY), Number(z, 0), ExpOfAngle(z)); }

Z Expm1(Z z) {
  const Term half_sine = (z.imaginary * 0.5)(kSin);
  const Z exponential = ExpOfAngle(z);
  return {Where(z.real.Abs() < 1, z.real(kExpm1) * z.imaginary(kCos) - half_sine * half_sine * 2,
                exponential.real - 1),
          exponential.imaginary};
}

Z Log(Z z) {
  const auto [is_infinite, large, small, ratio] = Sides(z);
  const Term is_near_one = (large > 0.5) & (large < 2);
  const Term excess = Where(is_near_one, (large - 1) * (large + 1) + small * small, ratio * ratio);
  return {Where(is_infinite, INFINITY, Where(is_near_one, 0, large(kLog)) + excess(kLog1p) * 0.5),
          Angle(z)};
}

Z Log1p(Z z) {
  const auto [x, y] = z;
  const Z far = Log(Shift(z, 1));
  return {Where((x.Abs() < 0.5) & (y.Abs() < 1), (x * (x + 2) + y * y)(kLog1p) * 0.5, far.real),
          far.imaginary};
}

Z Sqrt(Z z) {
  const auto [x, y] = z;
  const auto [is_infinite, larger, smaller, ratio] = Sides(z);
  // sqrt((|x| + |z|) / 2), from parts that neither overflow nor vanish.
  const Term share = Where(larger.Equals(0), 0, x.Abs() / larger);
  const Term scale = Where(larger > 1, 0.5, larger.Like(4));
  const Term root =
      (larger * (scale * scale * 0.5) * (share + (ratio * ratio + 1).Sqrt())).Sqrt() / scale;
  const Term large = Where(is_infinite, INFINITY, root);
  const Term small = Where(y.Equals(0) | y.Abs().Equals(INFINITY), y.Abs(), y.Abs() / (large * 2));
  return {Where(x < 0, small, large), WithSignOf(Where(x < 0, large, small), y)};
}

Z Rsqrt(Z z) { return Divide(Number(z, 1), Sqrt(z)); }

Z Cbrt(Z z) {
  const Term size = ComplexAbs(z)(kCbrt);
  const Term angle = Angle(z) / 3;
  return {size * angle(kCos), ScaleUnlessZero(angle(kSin), size)};
}

Z Power(Z z, Z w) {
  const Z power = Choose(IsNumber(z, 0) & (w.real > 0), Number(z, 0), Exp(Multiply(w, Log(z))));
  return Choose(IsNumber(w, 0) | IsNumber(z, 1), Number(z, 1), power);
}

Z Sinh(Z z) {
  return {ScaleUnlessZero(z.real(kSinh), z.imaginary(kCos)),
          ScaleUnlessZero(z.imaginary(kSin), z.real(kCosh))};
}

Z Cosh(Z z) {
  return {z.real(kCosh) * z.imaginary(kCos), ScaleUnlessZero(z.imaginary(kSin), z.real(kSinh))};
}

Z Tanh(Z z) {
  const auto [x, y] = z;
  const Term sinh = x(kSinh);
  const Term cosine = y(kCos);
  const Term product = y(kSin) * cosine;
  const Z far = {x(kSign), product * 4 * (x.Abs() * -2)(kExp)};
  return Choose(x.Abs() > 20, far, Over({sinh * x(kCosh), product}, sinh * sinh + cosine * cosine));
}

// The inverses are Kahan's, from the square roots of 1 - z and 1 + z.
Z Asin(Z z) {
  const Z below = Sqrt(Shift(Negate(z), 1));
  const Z above = Sqrt(Shift(z, 1));
  return {z.real(kAtan2, Multiply(below, above).real),
          Multiply(Conjugate(below), above).imaginary(kAsinh)};
}

Z Acos(Z z) {
  const Z below = Sqrt(Shift(Negate(z), 1));
  const Z above = Sqrt(Shift(z, 1));
  return {below.real(kAtan2, above.real) * 2, Multiply(Conjugate(above), below).imaginary(kAsinh)};
}

Z Acosh(Z z) {
  const auto [angle, size] = Acos(z);
  return {size.Abs(), WithSignOf(angle, z.imaginary)};
}

Z Atanh(Z z) { return Over(Subtract(Log1p(z), Log1p(Negate(z))), z.real.Like(2)); }

Z Atan2(Z y, Z x) {
  return OverI(Log(Divide(Add(x, TimesI(y)), Sqrt(Add(Multiply(x, x), Multiply(y, y))))));
}

Z Maximum(Z z, Z w) { return Choose(ComplexCompare(Direction::kLt, z, w), w, z); }
Z Minimum(Z z, Z w) { return Choose(ComplexCompare(Direction::kLt, w, z), w, z); }

}  // namespace

Term ComplexAbs(Z z) {
  const auto [is_infinite, large, small, ratio] = Sides(z);
  return Where(is_infinite, INFINITY, large * (ratio * ratio + 1).Sqrt());
}

Term ComplexCompare(Direction direction, Z z, Z w) {
  return Where(z.real.Equals(w.real), z.imaginary(direction, w.imaginary),
               z.real(direction, w.real));
}

Z ComplexFunction(Opcode opcode, absl::Span<const Z> operands) {
  static const auto* const kUnary = new absl::flat_hash_map<Opcode, Z (*)(Z)>{
      {kAcos, Acos},
      {kAcosh, Acosh},
      {kAsin, Asin},
      {kAsinh, [](Z z) { return OverI(Asin(TimesI(z))); }},
      {kAtanh, Atanh},
      {kCbrt, Cbrt},
      {kCos, [](Z z) { return Cosh(TimesI(z)); }},
      {kCosh, Cosh},
      {kExp, Exp},
      {kExpm1, Expm1},
      {kLog, Log},
      {kLog1p, Log1p},
      {kLogistic, [](Z z) { return Divide(Number(z, 1), Shift(Exp(Negate(z)), 1)); }},
      {kNegate, Negate},
      {kRsqrt, Rsqrt},
      {kSign, [](Z z) { return Choose(IsNumber(z, 0), z, Over(z, ComplexAbs(z))); }},
      {kSin, [](Z z) { return OverI(Sinh(TimesI(z))); }},
      {kSinh, Sinh},
      {kSqrt, Sqrt},
      {kTan, [](Z z) { return OverI(Tanh(TimesI(z))); }},
      {kTanh, Tanh},
  };
  static const auto* const kBinary = new absl::flat_hash_map<Opcode, Z (*)(Z, Z)>{
      {kAdd, Add},         {kAtan2, Atan2},       {kDivide, Divide}, {kMaximum, Maximum},
      {kMinimum, Minimum}, {kMultiply, Multiply}, {kPower, Power},   {kSubtract, Subtract},
  };
  if (opcode == kClamp) return Minimum(Maximum(operands[0], operands[1]), operands[2]);
  return operands.size() == 1 ? kUnary->at(opcode)(operands[0])
                              : kBinary->at(opcode)(operands[0], operands[1]);
}

}  // namespace fusor

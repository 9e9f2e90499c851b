#include "ir/evaluator/complex_ops.h"

namespace fusor {
namespace {

using enum Opcode;
using namespace std::complex_literals;

// By the real parts, and then the imaginary ones.
bool IsLess(Complex a, Complex b) {
  return std::pair(a.real(), a.imag()) < std::pair(b.real(), b.imag());
}

Complex Expm1(Complex z) {
  return std::abs(z) < 1 ? 2.0 * std::exp(z / 2.0) * std::sinh(z / 2.0) : std::exp(z) - 1.0;
}

Complex Log1p(Complex z) {
  return std::abs(z) < 0.5 ? 2.0 * std::atanh(z / (2.0 + z)) : std::log(1.0 + z);
}

}  // namespace

Complex ApplyToComplex(Opcode opcode, Complex a, Complex b, Complex c) {
  using Z = Complex;
  static const auto* const kUnary = new absl::flat_hash_map<Opcode, Z (*)(Z)>{
      {kAbs, [](Z z) -> Z { return std::abs(z); }},
      {kAcos, [](Z z) { return std::acos(z); }},
      {kAcosh, [](Z z) { return std::acosh(z); }},
      {kAsin, [](Z z) { return std::asin(z); }},
      {kAsinh, [](Z z) { return std::asinh(z); }},
      {kAtanh, [](Z z) { return std::atanh(z); }},
      {kCbrt, [](Z z) { return std::polar(std::cbrt(std::abs(z)), std::arg(z) / 3); }},
      {kCos, [](Z z) { return std::cos(z); }},
      {kCosh, [](Z z) { return std::cosh(z); }},
      {kExp, [](Z z) { return std::exp(z); }},
      {kExpm1, Expm1},
      {kLog, [](Z z) { return std::log(z); }},
      {kLog1p, Log1p},
      {kLogistic, [](Z z) { return 1.0 / (1.0 + std::exp(-z)); }},
      {kNegate, [](Z z) { return -z; }},
      {kRsqrt, [](Z z) { return 1.0 / std::sqrt(z); }},
      {kSign, [](Z z) { return z == 0.0 ? z : z / std::abs(z); }},
      {kSin, [](Z z) { return std::sin(z); }},
      {kSinh, [](Z z) { return std::sinh(z); }},
      {kSqrt, [](Z z) { return std::sqrt(z); }},
      {kTan, [](Z z) { return std::tan(z); }},
      {kTanh, [](Z z) { return std::tanh(z); }},
  };
  static const auto* const kBinary = new absl::flat_hash_map<Opcode, Z (*)(Z, Z)>{
      {kAdd, [](Z z, Z w) { return z + w; }},
      {kAtan2, [](Z y, Z x) { return -1i * std::log((x + 1i * y) / std::sqrt(x * x + y * y)); }},
      {kDivide, [](Z z, Z w) { return z / w; }},
      {kMaximum, [](Z z, Z w) { return std::max(z, w, IsLess); }},
      {kMinimum, [](Z z, Z w) { return std::min(z, w, IsLess); }},
      {kMultiply, [](Z z, Z w) { return z * w; }},
      {kPower, [](Z z, Z w) { return w == 0.0 ? 1 : std::pow(z, w); }},
      {kSubtract, [](Z z, Z w) { return z - w; }},
  };
  if (opcode == kClamp) return std::min(std::max(a, b, IsLess), c, IsLess);
  return kUnary->contains(opcode) ? kUnary->at(opcode)(a) : kBinary->at(opcode)(a, b);
}

}  // namespace fusor

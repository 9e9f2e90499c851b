#include "compiler/backends/generated/codegen/elementwise.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

namespace fusor {
namespace {

using enum Opcode;
using enum Direction;

// The float functions from here to FloatFunction take f32 or f64. Only f32 has approximations.

Value Math(KernelBuilder& b, std::string_view name, const Values& x) {
  return b.ForEachLane(MathFunction{name, x[0].type}, x);
}

Value Exp(KernelBuilder& b, Value x, bool approximates) {
  if (!approximates) return Math(b, "exp", {x});
  return b.ForEachLane(Approximation::kExp2, {b.Mul(x, b.Number(Type::kF32, std::numbers::log2e))});
}

// 1 + x is never subnormal, so its inverse needs no test of its range. The scaling keeps the
// inverse normal too.
Value InverseOfOnePlus(KernelBuilder& b, Value sum) {
  const Value quarter = b.Number(Type::kF32, 0.25);
  return b.Mul(b.ForEachLane(Approximation::kNormalInverse, {b.Mul(sum, quarter)}), quarter);
}

Value Logistic(KernelBuilder& b, Value x, bool approximates) {
  const Value one = b.Number(x.type, 1);
  const Value sum = b.Add(one, Exp(b, b.Negate(x), approximates));
  return x.type == Type::kF32 ? InverseOfOnePlus(b, sum) : b.Binary(kDivide, one, sum);
}

// These two are within a few units in the last place of 1, however small they are.

Value ApproximateErf(KernelBuilder& b, Value x) {
  // log2(erfc(t)) / t, fitted for the least greatest error in erf. Past the fit's end, erf is 1.
  constexpr double kEnd = 4.2;
  constexpr std::array kTerms = {1.00221325e-4, -4.61575779e-4, -2.30222847e-3, 2.94525009e-2,
                                 -0.14896366,   -0.918328643,   -1.62791371};
  const auto number = [&](double value) { return b.Number(Type::kF32, value); };
  const Value t = b.Binary(kMinimum, b.Intrinsic("llvm.fabs", Type::kF32, {x}), number(kEnd));
  Value sum = number(kTerms[0]);
  for (const double term : absl::MakeSpan(kTerms).subspan(1))
    sum = b.MultiplyAdd(sum, t, number(term));
  const Value tail = b.ForEachLane(Approximation::kExp2, {b.Mul(sum, t)});
  return b.Intrinsic("llvm.copysign", Type::kF32, {b.Sub(number(1), tail), x});
}

Value ApproximateTanh(KernelBuilder& b, Value x) {
  const auto number = [&](double value) { return b.Number(Type::kF32, value); };
  const Value size = b.Intrinsic("llvm.fabs", Type::kF32, {x});
  const Value power =
      b.ForEachLane(Approximation::kExp2, {b.Mul(size, number(2 * std::numbers::log2e))});
  const Value share = b.ForEachLane(Approximation::kNormalInverse, {b.Add(power, number(1))});
  return b.Intrinsic("llvm.copysign", Type::kF32, {b.MultiplyAdd(share, number(-2), number(1)), x});
}

// A GPU's logarithms miss some whole powers of their base by an ulp, which a floor then shows.
Value Log2(KernelBuilder& b, Value x) {
  const Value y = Math(b, "log2", {x});
  if (x.type == Type::kF32) return y;
  const Value whole = Math(b, "rint", {y});
  return b.Select(b.Compare(kEq, x, Math(b, "exp2", {whole})), whole, y);
}

Value Log10(KernelBuilder& b, Value x) {
  const Value y = Math(b, "log10", {b.Convert(x, Type::kF64)});
  if (x.type == Type::kF32) return y;
  const auto number = [&](double value) { return b.Number(Type::kF64, value); };
  const Value whole = Math(b, "rint", {y});
  // By the bits of the exponent. It is exact up to 10^22, the last power that an f64 holds.
  Value left = b.Intrinsic("llvm.fabs", Type::kF64, {whole});
  Value power = number(1);
  for (const auto& [bit, factor] : {std::pair(16, 1e16), {8, 1e8}, {4, 1e4}, {2, 1e2}, {1, 1e1}}) {
    const Value is_set = b.Compare(kGe, left, number(bit));
    power = b.Select(is_set, b.Mul(power, number(factor)), power);
    left = b.Select(is_set, b.Sub(left, number(bit)), left);
  }
  power = b.Select(b.Compare(kLt, whole, number(0)), b.Binary(kDivide, number(1), power), power);
  return b.Select(b.Compare(kEq, x, power), whole, y);
}

Value Sign(KernelBuilder& b, Value x) {
  const Value one = b.Number(x.type, 1);
  const Value zero = b.Number(x.type, 0);
  return b.Select(b.Compare(kGt, x, zero), one,
                  b.Select(b.Compare(kLt, x, zero), b.Negate(one), x));
}

// The correctly rounded f32 quotient by a count, as in a mean, without a division's branch.
std::optional<Value> DivideByCount(KernelBuilder& b, Value x, double count) {
  // Below this, the error of the correction is less than a quotient's distance from a tie.
  constexpr double kMaxCount = 0x1p21;
  if (x.type != Type::kF32 || count < 1 || count >= kMaxCount || count != std::round(count))
    return std::nullopt;
  const auto number = [&](double value) { return b.Number(Type::kF32, value); };
  const double inverse = 1 / static_cast<float>(count);
  const Value estimate = b.Mul(x, number(inverse));
  if (std::has_single_bit(static_cast<uint32_t>(count))) return estimate;
  const Value excess = b.MultiplyAdd(number(count), estimate, b.Negate(x));
  // An infinity's excess is NaN, which this drops.
  const auto finite = [&](Value y) {
    return b.Intrinsic("llvm.minnum", y.type, {y, number(FLT_MAX)});
  };
  if (std::fmod(count, 2) == 1) return b.MultiplyAdd(finite(excess), number(-inverse), estimate);
  // A subnormal quotient may be a tie, and rounding the correction by itself makes that exact.
  return b.MultiplyAdd(finite(b.Mul(excess, number(0x1p23 * inverse))), number(-0x1p-23), estimate);
}

Value SquareRoot(KernelBuilder& b, Value x) { return b.Intrinsic("llvm.sqrt", x.type, {x}); }

// x^(n/4) for the fractions that normalizations use: a few roots in place of a general power.
std::optional<Value> PowerByRoots(KernelBuilder& b, Value x, double exponent, bool approximates) {
  const double quarters = 4 * exponent;
  if ((x.type != Type::kF32 && exponent != 0.5) || quarters == 0 || std::abs(quarters) > 3 ||
      quarters != std::round(quarters)) {
    return std::nullopt;
  }
  // A power of -0 or -inf is that of +0 or +inf; other negative bases give NaN, as roots do.
  const Value infinity = b.Number(x.type, INFINITY);
  const Value base =
      b.Select(b.Compare(kEq, x, b.Negate(infinity)), infinity, b.Add(x, b.Number(x.type, 0)));
  const bool inverts_early = approximates && exponent < 0;
  const Value root =
      approximates ? b.ForEachLane(Approximation::kSqrt, {base}) : SquareRoot(b, base);
  const Value quarter = !approximates ? SquareRoot(b, root)
                                      : b.ForEachLane(inverts_early ? Approximation::kNormalRsqrt
                                                                    : Approximation::kNormalSqrt,
                                                      {root});
  const Value half = inverts_early ? b.Mul(quarter, quarter) : root;
  const Value power = std::abs(quarters) == 1   ? quarter
                      : std::abs(quarters) == 2 ? half
                                                : b.Mul(half, quarter);
  return exponent > 0 || inverts_early ? power : b.Binary(kDivide, b.Number(x.type, 1), power);
}

Value Divide(KernelBuilder& b, const Instruction& op, const Values& x, bool approximates) {
  const auto is_one = [](const Instruction* operand) { return IsSplatOf(operand, 1); };
  if (approximates && is_one(op.operand(0)) && op.operand(1)->Is(kAdd) &&
      std::ranges::any_of(op.operand(1)->operands, is_one))
    return InverseOfOnePlus(b, x[1]);
  if (approximates) return b.ForEachLane(Approximation::kDivide, x);
  const std::optional<Scalar> divisor = AsSplat(*op.operand(1));
  const std::optional<Value> quotient =
      divisor ? DivideByCount(b, x[0], divisor->real) : std::nullopt;
  return quotient ? *quotient : b.Binary(kDivide, x[0], x[1]);
}

Value Power(KernelBuilder& b, const Instruction& op, const Values& x, bool approximates) {
  const std::optional<Scalar> exponent = AsSplat(*op.operand(1));
  const std::optional<Value> power =
      exponent ? PowerByRoots(b, x[0], exponent->real, approximates) : std::nullopt;
  return power ? *power : Math(b, "pow", x);
}

Value ReducePrecision(KernelBuilder& b, Value x, FloatFormat format) {
  const int exponent_bits = InfoOf(x.type).exponent_bits;
  const int mantissa_bits = 8 * ByteWidth(x.type) - 1 - exponent_bits;
  const Type word = IntegerOfWidth(ByteWidth(x.type), false);
  const auto constant = [&](uint64_t bits) { return b.Integer(word, static_cast<int64_t>(bits)); };
  Value bits = b.Bitcast(x, word);
  if (const int dropped = mantissa_bits - format.mantissa_bits; dropped > 0) {
    const uint64_t unit = uint64_t{1} << dropped;
    const Value is_odd = b.And(b.Binary(kShiftRightLogical, bits, constant(dropped)), constant(1));
    bits = b.And(b.Add(bits, b.Add(is_odd, constant(unit / 2 - 1))), constant(~(unit - 1)));
  }
  if (format.exponent_bits < exponent_bits) {
    const auto field = [&](uint64_t exponent) { return constant(exponent << mantissa_bits); };
    const uint64_t bias = (1U << (exponent_bits - 1)) - 1;
    const uint64_t reduced_bias = (1U << (format.exponent_bits - 1)) - 1;
    const Value exponent = b.And(bits, field(2 * bias + 1));
    const Value sign = b.And(bits, field(2 * bias + 2));
    bits = b.Select(b.Compare(kGt, exponent, field(bias + reduced_bias)),
                    b.Or(sign, field(2 * bias + 1)), bits);
    bits = b.Select(b.Compare(kLe, exponent, field(bias - reduced_bias)), sign, bits);
  }
  return b.Select(b.Compare(kNe, x, x), x, b.Bitcast(bits, x.type));
}

Value FloatFunction(KernelBuilder& b, const Instruction& op, const Values& operands) {
  const Type type = operands[0].type;
  const bool approximates =
      type != Type::kF64 && std::holds_alternative<Approximate>(op.attributes);
  const auto wide = [&] {
    Values widened;
    for (const Value& x : operands) widened.push_back(b.Convert(x, AccumulatorType(type)));
    return widened;
  };
  const auto round = [&](Value result) { return b.Convert(result, type); };
  const auto libm = [&](std::string_view name) { return round(Math(b, name, wide())); };
  switch (op.opcode) {
    case kAbs: return b.Intrinsic("llvm.fabs", type, operands);
    case kIsFinite:
      return b.Compare(kLt, b.Intrinsic("llvm.fabs", type, operands), b.Number(type, INFINITY));
    case kNegate: return b.Negate(operands[0]);
    case kReducePrecision: return ReducePrecision(b, operands[0], op.get<FloatFormat>());
    case kSubtract: return b.Sub(operands[0], operands[1]);
    case kDivide: return round(Divide(b, op, wide(), approximates));
    case kErf: return approximates ? round(ApproximateErf(b, wide()[0])) : libm("erf");
    case kExp: return round(Exp(b, wide()[0], approximates));
    case kLog2: return round(Log2(b, wide()[0]));
    case kLog10: return round(Log10(b, wide()[0]));
    case kLogistic: return round(Logistic(b, wide()[0], approximates));
    case kMultiplyAdd: return round(b.Intrinsic("llvm.fma", AccumulatorType(type), wide()));
    case kPower: return round(Power(b, op, wide(), approximates));
    case kSign: return round(Sign(b, wide()[0]));
    case kSqrt: return round(SquareRoot(b, wide()[0]));
    case kTanh: return approximates ? round(ApproximateTanh(b, wide()[0])) : libm("tanh");
    case kAcos: return libm("acos");
    case kAcosh: return libm("acosh");
    case kAsin: return libm("asin");
    case kAsinh: return libm("asinh");
    case kAtan2: return libm("atan2");
    case kAtanh: return libm("atanh");
    case kCbrt: return libm("cbrt");
    case kCeil: return libm("ceil");
    case kCos: return libm("cos");
    case kCosh: return libm("cosh");
    case kExp2: return libm("exp2");
    case kExpm1: return libm("expm1");
    case kFloor: return libm("floor");
    case kLog: return libm("log");
    case kLog1p: return libm("log1p");
    case kRemainder: return libm("fmod");
    case kRoundAwayFromZero: return libm("round");
    case kRoundToEven: return libm("rint");
    case kRsqrt: return libm("rsqrt");
    case kSin: return libm("sin");
    case kSinh: return libm("sinh");
    case kTan: return libm("tan");
    FUSOR_CASES(INTEGER)
    FUSOR_CASES(ANY_TYPE)
    FUSOR_CASES(ARRAY) break;
  }
  __builtin_unreachable();
}

// x / 0 is all ones and x % 0 is x. The one overflow, MIN / -1, gives MIN and remainder 0.
Value DivideIntegers(KernelBuilder& b, Opcode opcode, Value x, Value y) {
  const Value by_zero = b.Compare(kEq, y, b.Integer(y.type, 0));
  Value unsafe = by_zero;
  if (IsSigned(x.type)) {
    const Value lowest = b.Integer(x.type, INT64_MIN >> (64 - 8 * ByteWidth(x.type)));
    unsafe =
        b.Or(unsafe, b.And(b.Compare(kEq, x, lowest), b.Compare(kEq, y, b.Integer(y.type, -1))));
  }
  const Value result = b.Binary(opcode, x, b.Select(unsafe, b.Integer(y.type, 1), y));
  return b.Select(by_zero, opcode == kDivide ? b.Integer(x.type, -1) : x, result);
}

// Shifting by the width or more shifts every bit out.
Value Shift(KernelBuilder& b, Opcode opcode, Value x, Value amount) {
  amount = b.Bitcast(amount, IntegerOfWidth(ByteWidth(x.type), false));
  const Value most = b.Integer(amount.type, 8 * ByteWidth(x.type) - 1);
  const Value shifted = b.Binary(opcode, x, b.Binary(kMinimum, amount, most));
  if (opcode == kShiftRightArithmetic) return shifted;
  return b.Select(b.Compare(kGt, amount, most), b.Integer(x.type, 0), shifted);
}

// A negative exponent gives 0, except that 1 and -1 have inverses.
Value IntegerPower(KernelBuilder& b, Value base, Value exponent) {
  const int lanes = std::max(base.lanes, exponent.lanes);
  const Value zero = b.Integer(base.type, 0);
  const Value one = b.Integer(base.type, 1);
  const Values start = {b.Splat(one, lanes), b.Splat(base, lanes), b.Splat(exponent, lanes)};
  const Value power =
      b.Loop(int64_t{8} * ByteWidth(base.type), start, [&](Value, const Values& state) {
        const Value factor = b.Select(b.Compare(kNe, b.And(state[2], one), zero), state[1], one);
        return Values{b.Mul(state[0], factor), b.Mul(state[1], state[1]),
                      b.Binary(kShiftRightLogical, state[2], one)};
      })[0];
  const Value is_unit = b.Or(b.Compare(kEq, base, one), b.Compare(kEq, base, b.Negate(one)));
  return b.Select(b.Or(b.Compare(kGe, exponent, zero), is_unit), power, zero);
}

// A round is one wide product and one three-way xor. The keys are the same for all elements.
Value Philox(KernelBuilder& b, Value counter, Value key) {
  const Value half = b.Integer(Type::kU64, 32);
  const auto words = [&](Value x) {
    return std::pair(b.Convert(x, Type::kU32),
                     b.Convert(b.Binary(kShiftRightLogical, x, half), Type::kU32));
  };
  auto [first, second] = words(counter);
  key = b.Convert(key, Type::kU32);
  for (int round = 0; round < 10; ++round) {
    const auto [low, high] =
        words(b.Mul(b.Convert(first, Type::kU64), b.Integer(Type::kU64, 0xD256D193)));
    first = b.Binary(kXor, b.Binary(kXor, high, key), std::exchange(second, low));
    key = b.Add(key, b.Integer(Type::kU32, 0x9E3779B9));
  }
  return b.Or(b.Convert(first, Type::kU64),
              b.Binary(kShiftLeft, b.Convert(second, Type::kU64), half));
}

Value IntegerFunction(KernelBuilder& b, Opcode opcode, const Values& x) {
  const Type type = x[0].type;
  switch (opcode) {
    case kAbs: return IsSigned(type) ? b.Binary(kMaximum, x[0], b.Negate(x[0])) : x[0];
    case kCountLeadingZeros:
      return b.Intrinsic("llvm.ctlz", type, {x[0], b.Integer(Type::kPred, 0)});
    case kMultiplyHigh: return b.MultiplyHigh(x[0], x[1]);
    case kPhilox: return Philox(b, x[0], x[1]);
    case kPopulationCount: return b.Intrinsic("llvm.ctpop", type, x);
    case kNot: return b.Binary(kXor, x[0], b.Integer(type, -1));
    case kSign:
      return b.Binary(kMinimum,
                      IsSigned(type) ? b.Binary(kMaximum, x[0], b.Integer(type, -1)) : x[0],
                      b.Integer(type, 1));
    case kPower: return IntegerPower(b, x[0], x[1]);
    case kDivide:
    case kRemainder: return DivideIntegers(b, opcode, x[0], x[1]);
    case kNegate: return b.Negate(x[0]);
    case kAnd:
    case kOr:
    case kSubtract:
    case kXor: return b.Binary(opcode, x[0], x[1]);
    case kShiftLeft:
    case kShiftRightArithmetic:
    case kShiftRightLogical: return Shift(b, opcode, x[0], x[1]);
    FUSOR_CASES(FLOAT)
    FUSOR_CASES(ANY_TYPE)
    FUSOR_CASES(ARRAY) break;
  }
  __builtin_unreachable();
}

// An integer that orders as the float does in the total order.
Value TotalOrderKey(KernelBuilder& b, Value x) {
  const Value bits = b.Bitcast(x, IntegerOfWidth(ByteWidth(x.type), true));
  const Value signs =
      b.Binary(kShiftRightArithmetic, bits, b.Integer(bits.type, 8 * ByteWidth(x.type) - 1));
  return b.Binary(kXor, bits, b.Binary(kShiftRightLogical, signs, b.Integer(bits.type, 1)));
}

// Compares two lanes to an instruction, and gives a word with all ones in the halves that hold.
Value PairMask(KernelBuilder& b, Direction direction, Value x, Value y, int lanes) {
  return b.ForEachLane(
      PairComparison{direction, x.type},
      {b.Bitcast(b.Splat(x, lanes), Type::kU32), b.Bitcast(b.Splat(y, lanes), Type::kU32)});
}

// The same for a predicate, if it is only logic on comparisons of its arguments.
std::optional<Value> PairMask(KernelBuilder& b, const Computation& predicate,
                              const Values& arguments, int lanes) {
  InstructionMap<Value> values;
  for (const Instruction* op : predicate.instructions()) {
    Values x;
    for (const Instruction* operand : op->operands) x.push_back(values.at(operand));
    if (op->Is(kParameter)) {
      values[op] = arguments[op->position()];
    } else if (op->kind() == OpKind::kLogic) {
      values[op] = EmitElementwise(b, *op, x);
    } else if (op->Is(kCompare) && IsFloat(x[0].type) && !op->get<Comparison>().total_order) {
      values[op] = PairMask(b, op->get<Comparison>().direction, x[0], x[1], lanes);
    } else {
      return std::nullopt;
    }
  }
  return values.at(predicate.root());
}

// 0 unless they can be compared and selected in pairs.
int PairedLanes(Value x, Value y, Value if_true, Value if_false) {
  const int lanes = std::max({x.lanes, y.lanes, if_true.lanes, if_false.lanes});
  return IsNarrowFloat(x.type) && ByteWidth(if_true.type) == 2 && lanes > 1 ? lanes : 0;
}

Value SelectPairs(KernelBuilder& b, Value mask, Value if_true, Value if_false) {
  const auto pairs = [&](Value x) { return b.Bitcast(b.Splat(x, 2 * mask.lanes), Type::kU32); };
  const Value otherwise = pairs(if_false);
  const Value difference = b.Binary(kXor, pairs(if_true), otherwise);
  return b.Bitcast(b.Binary(kXor, otherwise, b.And(mask, difference)), if_true.type);
}

}  // namespace

Value EmitElementwise(KernelBuilder& b, const Instruction& op, const Values& operands) {
  const Value& x = operands.front();
  const Value& y = operands.back();
  switch (op.opcode) {
    case kAdd: return x.type == Type::kPred ? b.Or(x, y) : b.Add(x, y);
    case kMaximum:
    case kMinimum:
    case kMultiply: return b.Binary(op.opcode, x, y);
    case kBitcastConvert: return b.Bitcast(x, op.type());
    case kClamp: return b.Binary(kMinimum, b.Binary(kMaximum, x, operands[1]), y);
    case kConvert: return b.Convert(x, op.type());
    case kSelect: return b.Select(x, operands[1], y);
    case kCompare: {
      const auto [direction, total_order] = op.get<Comparison>();
      if (!total_order || !IsFloat(x.type)) return b.Compare(direction, x, y);
      const Value x_key = TotalOrderKey(b, x);
      return b.Compare(direction, x_key, TotalOrderKey(b, y));
    }
    FUSOR_CASES(FLOAT)
    FUSOR_CASES(ARITHMETIC)
    FUSOR_CASES(INTEGER)
      return IsFloat(x.type) ? FloatFunction(b, op, operands)
                             : IntegerFunction(b, op.opcode, operands);
    FUSOR_CASES(ARRAY) break;
  }
  __builtin_unreachable();
}

Values EmitScalarCall(KernelBuilder& b, const Computation& computation, const Values& arguments) {
  InstructionMap<Value> values;
  const auto values_of = [&](const std::vector<Instruction*>& instructions) {
    Values found;
    for (const Instruction* instruction : instructions) found.push_back(values.at(instruction));
    return found;
  };
  for (const Instruction* op : computation.instructions()) {
    if (op->Is(kTuple)) continue;
    const Value value = op->Is(kParameter)  ? b.Convert(arguments[op->position()], op->type())
                        : op->Is(kConstant) ? b.Constant(op->type(), op->get<Literal>().Get(0))
                                            : EmitElementwise(b, *op, values_of(op->operands));
    values[op] = value;
  }
  return values_of(computation.Outputs());
}

Value EmitSelectWhere(KernelBuilder& b, Direction direction, Value x, Value y, Value if_true,
                      Value if_false) {
  const int lanes = PairedLanes(x, y, if_true, if_false);
  if (lanes == 0) return b.Select(b.Compare(direction, x, y), if_true, if_false);
  return SelectPairs(b, PairMask(b, direction, x, y, lanes), if_true, if_false);
}

Value EmitSelectWhere(KernelBuilder& b, const Computation& predicate, Value x, Value y,
                      Value if_true, Value if_false) {
  if (const int lanes = PairedLanes(x, y, if_true, if_false); lanes > 0) {
    if (const std::optional<Value> mask = PairMask(b, predicate, {x, y}, lanes))
      return SelectPairs(b, *mask, if_true, if_false);
  }
  return b.Select(EmitScalarCall(b, predicate, {x, y})[0], if_true, if_false);
}

}  // namespace fusor

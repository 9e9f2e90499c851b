#include "compiler/codegen/elementwise.h"

#include <cmath>
#include <numbers>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace fusor {
namespace {

using enum Opcode;
using enum Direction;

// The name that libm and libdevice share.
std::string_view MathFunction(Opcode opcode) {
  switch (opcode) {
    case kCos: return "cos";
    case kExp: return "exp";
    case kExpm1: return "expm1";
    case kLog1p: return "log1p";
    case kPower: return "pow";
    case kRemainder: return "fmod";
    case kRoundAwayFromZero: return "round";
    case kRoundToEven: return "rint";
    case kSin: return "sin";
    default: return NameOf(opcode);
  }
}

// The rest of this file's float functions take f32 or f64.
Value Math(KernelBuilder& b, Opcode opcode, const Values& x, Accuracy accuracy) {
  const bool single = x[0].type == Type::kF32;
  if (opcode == kExp && single && accuracy == Accuracy::kSixteenBit) {
    return b.ForEachLane("exp2", {b.Mul(x[0], b.Number(Type::kF32, std::numbers::log2e))});
  }
  return b.ForEachLane(absl::StrCat("math.", MathFunction(opcode), single ? "f" : ""), x);
}

// In f32 this is within 2 ulp, as in XLA.
Value Divide(KernelBuilder& b, Value x, Value y) {
  return x.type == Type::kF32 ? b.ForEachLane("divide", {x, y}) : b.Binary(kDivide, x, y);
}

// x^(n/4) for the fractions that normalizations use: a few roots in place of a general power.
std::optional<Value> PowerByRoots(KernelBuilder& b, Value x, double exponent) {
  const double quarters = 4 * exponent;
  if (x.type != Type::kF32 || quarters == 0 || std::abs(quarters) > 3 ||
      quarters != std::round(quarters)) {
    return std::nullopt;
  }
  // A power of -0 or -inf is that of +0 or +inf; other negative bases give NaN, as roots do.
  const Value infinity = b.Number(x.type, INFINITY);
  const Value base =
      b.Select(b.Compare(kEq, x, b.Negate(infinity)), infinity, b.Add(x, b.Number(x.type, 0)));
  const Value root = b.ForEachLane("sqrt", {base});
  const Value quarter = b.ForEachLane(exponent > 0 ? "normal_sqrt" : "normal_rsqrt", {root});
  if (std::abs(quarters) == 1) return quarter;
  const Value squared = exponent > 0 ? root : b.Mul(quarter, quarter);
  return std::abs(quarters) == 2 ? squared : b.Mul(squared, quarter);
}

Value WideFloatFunction(KernelBuilder& b, const Instruction& op, const Values& x,
                        Accuracy accuracy) {
  const Value one = b.Number(x[0].type, 1);
  switch (op.opcode) {
    case kDivide: return Divide(b, x[0], x[1]);
    case kSqrt: return b.Intrinsic("llvm.sqrt", x[0].type, x);
    case kLogistic: return Divide(b, one, b.Add(one, Math(b, kExp, {b.Negate(x[0])}, accuracy)));
    case kSign: {
      const Value zero = b.Number(x[0].type, 0);
      return b.Select(b.Compare(kGt, x[0], zero), one,
                      b.Select(b.Compare(kLt, x[0], zero), b.Negate(one), x[0]));
    }
    case kPower:
      if (const std::optional<Scalar> exponent = AsSplat(*op.operand(1))) {
        if (const std::optional<Value> power = PowerByRoots(b, x[0], exponent->real)) return *power;
      }
      [[fallthrough]];
    default: return Math(b, op.opcode, x, accuracy);
  }
}

Value ReducePrecision(KernelBuilder& b, Value x, FloatFormat format) {
  const int exponent_bits = x.type == Type::kF64 ? 11 : x.type == Type::kF16 ? 5 : 8;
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

Value FloatFunction(KernelBuilder& b, const Instruction& op, const Values& x, Accuracy accuracy) {
  const Type type = x[0].type;
  if (op.Is(kAbs)) return b.Intrinsic("llvm.fabs", type, x);
  if (op.Is(kIsFinite))
    return b.Compare(kLt, b.Intrinsic("llvm.fabs", type, x), b.Number(type, INFINITY));
  if (op.Is(kReducePrecision)) return ReducePrecision(b, x[0], op.get<FloatFormat>());
  Values wide;
  for (const Value& operand : x) wide.push_back(b.Convert(operand, AccumulatorType(type)));
  return b.Convert(WideFloatFunction(b, op, wide, accuracy), type);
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

Value IntegerFunction(KernelBuilder& b, Opcode opcode, const Values& x) {
  const Type type = x[0].type;
  switch (opcode) {
    case kAbs: return IsSigned(type) ? b.Binary(kMaximum, x[0], b.Negate(x[0])) : x[0];
    case kCountLeadingZeros:
      return b.Intrinsic("llvm.ctlz", type, {x[0], b.Integer(Type::kPred, 0)});
    case kMultiplyHigh: return b.MultiplyHigh(x[0], x[1]);
    case kPopulationCount: return b.Intrinsic("llvm.ctpop", type, x);
    case kNot: return b.Binary(kXor, x[0], b.Integer(type, -1));
    case kSign:
      return b.Binary(kMinimum,
                      IsSigned(type) ? b.Binary(kMaximum, x[0], b.Integer(type, -1)) : x[0],
                      b.Integer(type, 1));
    case kPower: return IntegerPower(b, x[0], x[1]);
    case kDivide:
    case kRemainder: return DivideIntegers(b, opcode, x[0], x[1]);
    default: return Shift(b, opcode, x[0], x[1]);
  }
}

// An integer that orders as the float does in the total order.
Value TotalOrderKey(KernelBuilder& b, Value x) {
  const Value bits = b.Bitcast(x, IntegerOfWidth(ByteWidth(x.type), true));
  const Value signs =
      b.Binary(kShiftRightArithmetic, bits, b.Integer(bits.type, 8 * ByteWidth(x.type) - 1));
  return b.Binary(kXor, bits, b.Binary(kShiftRightLogical, signs, b.Integer(bits.type, 1)));
}

}  // namespace

Value EmitElementwise(KernelBuilder& b, const Instruction& op, const Values& operands,
                      Accuracy accuracy) {
  const Value& x = operands.front();
  const Value& y = operands.back();
  switch (op.opcode) {
    case kAdd: return x.type == Type::kPred ? b.Or(x, y) : b.Add(x, y);
    case kAnd:
    case kMaximum:
    case kMinimum:
    case kMultiply:
    case kOr:
    case kSubtract:
    case kXor: return b.Binary(op.opcode, x, y);
    case kBitcastConvert: return b.Bitcast(x, op.type());
    case kClamp: return b.Binary(kMinimum, b.Binary(kMaximum, x, operands[1]), y);
    case kConvert: return b.Convert(x, op.type());
    case kNegate: return b.Negate(x);
    case kSelect: return b.Select(x, operands[1], y);
    case kCompare: {
      const auto [direction, total_order] = op.get<Comparison>();
      if (!total_order || !IsFloat(x.type)) return b.Compare(direction, x, y);
      const Value x_key = TotalOrderKey(b, x);
      return b.Compare(direction, x_key, TotalOrderKey(b, y));
    }
    default:
      return IsFloat(x.type) ? FloatFunction(b, op, operands, accuracy)
                             : IntegerFunction(b, op.opcode, operands);
  }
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
  const int lanes = std::max({x.lanes, y.lanes, if_true.lanes, if_false.lanes});
  if (!IsNarrowFloat(x.type) || ByteWidth(if_true.type) != 2 || lanes == 1) {
    return b.Select(b.Compare(direction, x, y), if_true, if_false);
  }
  const auto pairs = [&](Value value) { return b.Bitcast(b.Splat(value, lanes), Type::kU32); };
  const std::string primitive =
      absl::StrCat("mask.", absl::AsciiStrToLower(kDirectionNames[static_cast<int>(direction)]),
                   ".", NameOf(x.type));
  const Value mask = b.ForEachLane(primitive, {pairs(x), pairs(y)});
  const Value otherwise = pairs(if_false);
  const Value difference = b.Binary(kXor, pairs(if_true), otherwise);
  return b.Bitcast(b.Binary(kXor, otherwise, b.And(mask, difference)), if_true.type);
}

}  // namespace fusor

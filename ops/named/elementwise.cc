// Sums and products of several arrays, and conversion to and from quantized ones.

#include <cmath>

#include "ops/op_call.h"

namespace fusor {
namespace {

bool IsQuantized(Type type) {
  return type == Type::kU8 || type == Type::kU16 || type == Type::kU32;
}

// f32 would misround values near a tie once there are more than 8 bits.
Type ArithmeticFor(Type type) {
  return IsFloat(type) ? AccumulatorType(type) : type == Type::kU8 ? Type::kF32 : Type::kF64;
}

// Maps 0 to `min` and the largest integer of a type to `max`.
struct QuantizedRange {
  static double Levels(Type type) { return std::ldexp(1.0, 8 * ByteWidth(type)) - 1; }

  Instruction* Decode(Builder& b, Instruction* x, Type arithmetic) const {
    return b.Shift(b.Scale(b.Convert(x, arithmetic), (max - min) / Levels(x->type())), min);
  }
  // The conversion saturates.
  Instruction* Encode(Builder& b, Instruction* x, Type type) const {
    return b.Convert(
        b.Unary(Opcode::kRoundToEven, b.Scale(b.Shift(x, -min), Levels(type) / (max - min))), type);
  }

  double min;
  double max;
};

std::vector<QuantizedRange> ReadRanges(OpCall& call, std::string_view name, size_t count) {
  const std::vector<double> ends = call.Numbers(name, 2 * count);
  std::vector<QuantizedRange> ranges;
  for (size_t i = 0; i < count; ++i) {
    ranges.push_back({ends[2 * i], ends[2 * i + 1]});
    if (ranges[i].min >= ranges[i].max) call.Reject(name, "in pairs of a min and a larger max");
  }
  return ranges;
}

Type ReadType(OpCall& call, std::initializer_list<std::string_view> names, bool first_is_default) {
  return TypeNamed(call.Choice("type", names, first_is_default)).value_or(Type::kF32);
}

absl::StatusOr<Arrays> Quantize(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x"}));
  RETURN_IF_ERROR(call.ExpectFloats(0));
  const Type type = ReadType(call, {"u8", "u16", "u32"}, true);
  Builder& b = call.builder();
  Instruction* x =
      b.Convert(call[0], std::max(ArithmeticFor(type), ArithmeticFor(call[0]->type())));
  return Arrays{ReadRanges(call, "range", 1)[0].Encode(b, x, type)};
}

absl::StatusOr<Arrays> Dequantize(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x"}));
  if (!IsQuantized(call[0]->type())) return call.Mismatch(0, "u8, u16 or u32");
  const Type type = ReadType(call, {"f32", "f16", "bf16", "f64"}, true);
  Builder& b = call.builder();
  const Type arithmetic = std::max(ArithmeticFor(type), ArithmeticFor(call[0]->type()));
  return Arrays{b.Convert(ReadRanges(call, "range", 1)[0].Decode(b, call[0], arithmetic), type)};
}

absl::StatusOr<Arrays> Combine(OpCall& call, const Dims& multipliers, int64_t divisor) {
  RETURN_IF_ERROR(call.TakesOneOrMore());
  const Opcode opcode =
      call.Choice("operation", {"add", "multiply"}) == "add" ? Opcode::kAdd : Opcode::kMultiply;
  const Type type = call.Has("type")
                        ? ReadType(call, {"f16", "bf16", "f32", "f64", "u8", "u16", "u32"}, false)
                        : call[0]->type();
  Type arithmetic = ArithmeticFor(type);
  size_t quantized = 0;
  for (size_t i = 0; i < call.operands().size(); ++i) {
    const Type input = call[i]->type();
    if (!IsFloat(input) && !IsQuantized(input))
      return call.Mismatch(i, "of floats, u8, u16 or u32");
    RETURN_IF_ERROR(call.Expect(i, call[0]->shape.WithType(input)));
    arithmetic = std::max(arithmetic, ArithmeticFor(input));
    quantized += IsQuantized(input) ? 1 : 0;
  }
  const std::vector<QuantizedRange> ranges = ReadRanges(call, "input_ranges", quantized);

  Builder& b = call.builder();
  Instruction* total = nullptr;
  auto range = ranges.begin();
  for (size_t i = 0; i < call.operands().size(); ++i) {
    Instruction* term = IsQuantized(call[i]->type()) ? (range++)->Decode(b, call[i], arithmetic)
                                                     : b.Convert(call[i], arithmetic);
    term = b.Binary(Opcode::kMultiply, term, multipliers[i]);
    total = i == 0 ? term : b.Binary(opcode, total, term);
  }
  total = b.Binary(Opcode::kDivide, total, divisor);
  return Arrays{IsQuantized(type) ? ReadRanges(call, "output_range", 1)[0].Encode(b, total, type)
                                  : b.Convert(total, type)};
}

absl::StatusOr<Arrays> Plain(OpCall& call) {
  return Combine(call, Dims(call.operands().size(), 1), 1);
}

absl::StatusOr<Arrays> Scaled(OpCall& call) {
  const Dims multipliers = call.Integers("multipliers", call.operands().size(), {}, INT32_MIN);
  const int64_t divisor = call.Integer("divisor", 1, INT32_MIN);
  if (divisor == 0) call.Reject("divisor", "other than 0");
  return Combine(call, multipliers, divisor);
}

const OpRegistration kQuantize("quantize", Quantize);
const OpRegistration kDequantize("dequantize", Dequantize);
const OpRegistration kPlain("elementwise", Plain);
const OpRegistration kScaled("scaled_elementwise", Scaled);

}  // namespace
}  // namespace fusor

#include "compiler/passes/lower/packed_types.h"

#include "compiler/passes/lower/packing.h"
#include "compiler/passes/lower/rebuild.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

Shape Stored(const Shape& array) {
  return IsPacked(array.type()) ? array.WithType(Type::kU8) : array;
}

Shape Unpacked(const Shape& array) {
  return IsPacked(array.type()) ? array.WithType(UnpackedType(array.type())) : array;
}

// An op with a function leaves the values to that.
bool OnlyMovesValues(const Instruction& op) {
  return op.Is(kParameter) || op.Is(kConstant) || op.Is(kSelect) || op.Is(kCallback) ||
         op.Is(kDynamicUpdateSlice) || !op.callees.empty() || op.kind() == OpKind::kStructure ||
         op.kind() == OpKind::kMovement || op.kind() == OpKind::kLookup;
}

bool IsIndex(const Instruction& op, size_t operand) {
  if (op.Is(kScatter)) return operand == op.operands.size() / 2;
  return op.Is(kDynamicUpdateSlice) ? operand > 1 : op.kind() == OpKind::kLookup && operand > 0;
}

// The opcodes for which a byte's spare bits would show. The operands are still bytes.
std::optional<Term> ApplyToBits(const Instruction& op, Builder& b, Type type) {
  const int spare = 8 - BitWidth(type);
  const auto bits = [&](size_t i) { return Term{&b, op.operand(i)} & (0xFF >> spare); };
  if (op.Is(kPopulationCount)) return bits(0)(kPopulationCount);
  if (op.Is(kCountLeadingZeros)) return bits(0)(kCountLeadingZeros) - spare;
  if (op.Is(kShiftRightLogical)) return bits(0) >> bits(1);
  if (op.Is(kMultiplyHigh)) return Unpack(bits(0), type) * Unpack(bits(1), type) >> BitWidth(type);
  if (op.Is(kShiftRightArithmetic))
    return (bits(0) << spare)(kShiftRightArithmetic, bits(1) + spare);
  return std::nullopt;
}

absl::StatusOr<Instruction*> Translate(const Instruction& original, Instruction op, Builder& b) {
  if (!Touches(original, IsPacked)) return b.Emit(std::move(op));
  if (op.Is(kBitcastConvert)) return b.Bitcast(op.operand(0), Stored(op.shape).type());
  if (IsElementwise(op.opcode)) {
    if (const std::optional<Term> bits = ApplyToBits(op, b, op.type()))
      return Pack(*bits, op.type()).array;
  }
  const bool moves = OnlyMovesValues(op);
  const bool is_product = op.Is(kDot) || op.Is(kConvolution);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Type type = original.operand(i)->type();
    if (!IsPacked(type) || (moves && !IsIndex(op, i))) continue;
    op.operands[i] = Unpack({&b, op.operand(i)}, type).array;
    // Tensor cores take bf16, which holds every packed float too.
    if (is_product && IsFloat(type)) op.operands[i] = b.Convert(op.operand(i), Type::kBF16);
  }
  if (moves) {
    op.shape = MapLeaves(op.shape, Stored);
    if (op.Is(kConstant)) op.attributes = op.get<Literal>().Reinterpret(op.shape);
    return b.Emit(std::move(op));
  }
  op.shape = MapLeaves(op.shape, Unpacked);
  Instruction* wide =
      op.Is(kConvert) && IsPacked(original.type()) ? b.Real(op.operand(0)) : b.Emit(std::move(op));
  RETURN_IF_ERROR(b.status());
  Arrays results = b.Unpack(wide);
  const std::vector<Shape> wanted = original.shape.Leaves();
  for (size_t i = 0; i < results.size(); ++i) {
    if (IsPacked(wanted[i].type())) results[i] = Pack({&b, results[i]}, wanted[i].type()).array;
  }
  return b.Pack(results);
}

}  // namespace

absl::StatusOr<bool> UnpackNarrowTypes(Module& module) {
  if (!HasInstruction(module, [](const Instruction& op) { return Touches(op, IsPacked); }))
    return false;
  RETURN_IF_ERROR(Rebuild(module, Translate));
  return true;
}

}  // namespace fusor

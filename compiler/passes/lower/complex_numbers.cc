#include "compiler/passes/lower/complex_numbers.h"

#include "compiler/passes/lower/complex_math.h"
#include "compiler/passes/lower/rebuild.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

// Between instructions, a complex array is a tuple of its two parts.

Shape PartShape(const Shape& array) { return array.WithType(PartType(array.type())); }

Shape Paired(const Shape& array) {
  return IsComplex(array.type()) ? Shape::Tuple({PartShape(array), PartShape(array)}) : array;
}

Shape Interleaved(const Shape& array) {
  return IsComplex(array.type()) ? Shape(PartType(array.type()), {array.count(), 2}) : array;
}

// These two change a value of the original `shape` from one of those forms to the other.
Instruction* Interleave(Builder& b, Instruction* value, const Shape& shape) {
  if (!shape.is_tuple() && !IsComplex(shape.type())) return value;
  Arrays parts = b.Unpack(value);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = shape.is_tuple() ? Interleave(b, parts[i], shape.elements()[i])
                                : b.Reshape(parts[i], {shape.count(), 1});
  }
  return shape.is_tuple() ? b.Tuple(parts) : b.Concatenate(parts, 1);
}

Instruction* Deinterleave(Builder& b, Instruction* value, const Shape& shape) {
  if (!shape.is_tuple() && !IsComplex(shape.type())) return value;
  Arrays parts;
  for (int64_t i = 0; i < (shape.is_tuple() ? std::ssize(shape.elements()) : 2); ++i) {
    parts.push_back(shape.is_tuple() ? Deinterleave(b, b.Element(value, i), shape.elements()[i])
                                     : b.Reshape(b.SliceAlong(value, 1, {i, i + 1}), shape.dims()));
  }
  return b.Tuple(parts);
}

Arrays Flatten(Builder& b, Instruction* value) {
  if (!value->shape.is_tuple()) return {value};
  Arrays leaves;
  for (Instruction* element : b.Unpack(value))
    std::ranges::copy(Flatten(b, element), std::back_inserter(leaves));
  return leaves;
}

// Takes as many of the leaves as `shape` has.
Instruction* Nest(Builder& b, const Shape& shape, absl::Span<Instruction* const>& leaves) {
  if (!shape.is_tuple()) return std::exchange(leaves, leaves.subspan(1))[0];
  Arrays elements;
  for (const Shape& element : shape.elements()) elements.push_back(Nest(b, element, leaves));
  return b.Tuple(elements);
}

Instruction* SplitConstant(const Literal& literal, Builder& b) {
  Arrays parts;
  const Literal both = literal.Reinterpret(Interleaved(literal.shape()));
  for (const int part : {0, 1}) {
    Literal values(PartShape(literal.shape()));
    for (int64_t i = values.shape().count(); i-- > 0;) values.CopyElement(i, both, 2 * i + part);
    parts.push_back(b.Constant(values));
  }
  return b.Tuple(parts);
}

// For an op that does to each part what it did to the whole.
Instruction* SplitPartwise(const Instruction& op, Builder& b) {
  Arrays parts;
  for (const int part : {0, 1}) {
    Instruction half = op;
    half.shape = PartShape(op.shape);
    for (Instruction*& operand : half.operands) {
      if (operand->shape.is_tuple()) operand = b.Element(operand, part);
    }
    if (!half.callees.empty()) half.callees = {b.Function(kAdd, half.type())};
    parts.push_back(b.Emit(std::move(half)));
  }
  return b.Tuple(parts);
}

Instruction* SplitElementwise(const Instruction& op, Builder& b) {
  const Term none = {&b, nullptr};
  std::vector<ComplexTerm> operands;
  for (Instruction* operand : op.operands) {
    Arrays parts = b.Unpack(operand);
    if (parts.size() == 1) parts.push_back(b.Splat(operand->shape, 0));
    for (Instruction*& part : parts) {
      if (part->shape.rank() == 0) part = b.Broadcast(part, op.dims(), {});
    }
    operands.push_back({none.With(parts[0]), none.With(parts[1])});
  }
  ComplexTerm z = operands[0];
  if (op.Is(kReal)) return z.real.array;
  if (op.Is(kImag)) return z.imaginary.array;
  if (op.Is(kAbs)) return ComplexAbs(z).array;
  if (op.Is(kCompare)) return ComplexCompare(op.get<Comparison>().direction, z, operands[1]).array;
  if (!op.Is(kConvert)) z = ComplexFunction(op.opcode, operands);
  const Term real = z.real.To(PartType(op.type()));
  const Term imaginary = z.imaginary.To(PartType(op.type()));
  if (IsComplex(op.type())) return b.Tuple({real.array, imaginary.array});
  return (op.type() == Type::kPred ? real | imaginary : real).array;
}

// Four real products, or fewer with a real operand.
Instruction* SplitProduct(Instruction op, Builder& b) {
  const Arrays left = b.Unpack(op.operand(0));
  const Arrays right = b.Unpack(op.operand(1));
  op.shape = PartShape(op.shape);
  Arrays sums(2);
  for (size_t i = 0; i < left.size(); ++i) {
    for (size_t j = 0; j < right.size(); ++j) {
      Instruction* term = b.Clone(op, {left[i], right[j]});
      Instruction*& sum = sums[(i + j) % 2];
      sum = sum == nullptr ? term : b.Binary(i + j == 2 ? kSubtract : kAdd, sum, term);
    }
  }
  return b.Tuple({sums[0], sums[1] != nullptr ? sums[1] : b.Splat(op.shape, 0)});
}

// The same function, with a parameter and a result for each part.
Computation* FlattenFunction(const Computation& function, bool is_comparator, Builder& b) {
  std::vector<Shape> paired;
  for (const Instruction* parameter : function.Parameters()) paired.push_back(parameter->shape);
  const Shape all = Shape::Tuple(paired);
  return b.Function(function.name(), all.Leaves(), [&](Builder& inner, Arrays flat) {
    // A comparator takes each array's two elements in turn.
    for (size_t i = 0, first = 0; is_comparator && i < paired.size(); i += 2) {
      if (paired[i].is_tuple()) std::swap(flat[first + 1], flat[first + 2]);
      first += 2 * paired[i].Leaves().size();
    }
    absl::Span<Instruction* const> leaves = flat;
    return inner.Pack(Flatten(inner, inner.Inline(function, Nest(inner, all, leaves)->operands)));
  });
}

// For an op that takes any number of arrays.
absl::StatusOr<Instruction*> SplitVariadic(Instruction op, Builder& b) {
  if (auto* scan = std::get_if<Scan>(&op.attributes)) {
    const Arrays carries(op.operands.end() - scan->carries, op.operands.end());
    scan->carries = std::ssize(Flatten(b, b.Tuple(carries)));
  }
  op.operands = Flatten(b, b.Tuple(op.operands));
  op.callees = {FlattenFunction(*op.callees[0], op.Is(kSort), b)};
  const Arrays results = b.Unpack(b.Emit(op));
  RETURN_IF_ERROR(b.status());
  absl::Span<Instruction* const> leaves = results;
  return Nest(b, MapLeaves(op.shape, Paired), leaves);
}

Instruction* SplitCallback(const Instruction& original, Instruction op, Builder& b) {
  for (size_t i = 0; i < op.operands.size(); ++i)
    op.operands[i] = Interleave(b, op.operand(i), original.operand(i)->shape);
  op.shape = MapLeaves(op.shape, Interleaved);
  return Deinterleave(b, b.Emit(std::move(op)), original.shape);
}

bool NeedsSplitting(const Instruction& op) {
  return op.Is(kReal) || op.Is(kImag) || Touches(op, IsComplex);
}

absl::StatusOr<Instruction*> Split(const Instruction& original, Instruction op, Builder& b) {
  if (!NeedsSplitting(original)) return b.Emit(std::move(op));
  if (op.Is(kCallback)) return SplitCallback(original, std::move(op), b);
  if (op.Is(kParameter) || op.kind() == OpKind::kStructure || op.kind() == OpKind::kControlFlow) {
    op.shape = MapLeaves(op.shape, Paired);
    return b.Emit(std::move(op));
  }
  if (op.Is(kIota) || op.shape.count() == 0) {
    op.shape = PartShape(op.shape);
    Instruction* zeros = b.Splat(op.shape, 0);
    if (!IsComplex(original.type())) return zeros;
    return b.Tuple({op.Is(kIota) ? b.Emit(std::move(op)) : zeros, zeros});
  }
  if (op.Is(kConstant)) return SplitConstant(op.get<Literal>(), b);
  if (op.Is(kComplex)) return b.Tuple(op.operands);
  if (op.Is(kDot) || op.Is(kConvolution)) return SplitProduct(std::move(op), b);
  if (op.Is(kReduce) || op.Is(kReduceWindow) || op.Is(kScatter)) {
    const bool sums = AsBinaryOpcode(*original.callees[0]) == kAdd;
    return sums ? SplitPartwise(op, b) : SplitVariadic(std::move(op), b);
  }
  if (op.Is(kScan) || op.Is(kSort)) return SplitVariadic(std::move(op), b);
  if (op.kind() == OpKind::kMovement || op.kind() == OpKind::kLookup || op.Is(kSelect) ||
      op.Is(kDynamicUpdateSlice))
    return SplitPartwise(op, b);
  if (IsElementwise(op.opcode) || op.Is(kReal) || op.Is(kImag)) return SplitElementwise(op, b);
  return Unimplemented(NameOf(op.opcode), " does not take complex numbers");
}

}  // namespace

bool HasComplexNumbers(const Module& module) { return HasInstruction(module, NeedsSplitting); }

absl::StatusOr<bool> SplitComplexNumbers(Module& module) {
  const Computation& original = module.entry();
  RETURN_IF_ERROR(Rebuild(module, Split));
  const Computation& paired = module.entry();
  Computation& entry = module.AppendComputation(original.name());
  Builder b(module, entry);
  Arrays arguments;
  for (const Instruction* parameter : original.Parameters()) {
    Instruction stored = *parameter;
    stored.shape = MapLeaves(stored.shape, Interleaved);
    arguments.push_back(Deinterleave(b, b.Emit(std::move(stored)), parameter->shape));
  }
  entry.set_root(Interleave(b, b.Inline(paired, arguments), original.root()->shape));
  RETURN_IF_ERROR(b.status());
  return true;
}

}  // namespace fusor

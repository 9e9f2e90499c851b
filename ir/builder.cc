#include "ir/builder.h"

#include "absl/algorithm/container.h"
#include "ir/shape_inference.h"
#include "support/status.h"

namespace fusor {

Instruction* Builder::Emit(Instruction instruction) {
  absl::StatusOr<Shape> shape = InferShape(instruction);
  if (shape.ok()) {
    instruction.shape = *std::move(shape);
  } else {
    status_.Update(At(NameOf(instruction.opcode), shape.status()));
  }
  return computation_.Append(std::move(instruction));
}

Instruction* Builder::Clone(const Instruction& original, std::vector<Instruction*> operands) {
  Instruction copy = original;
  copy.operands = std::move(operands);
  return Emit(std::move(copy));
}

Instruction* Builder::Parameter(int64_t number, Shape shape) {
  return Emit({Opcode::kParameter, std::move(shape), {}, Position{number}});
}

Instruction* Builder::Constant(Literal literal) {
  return Emit({Opcode::kConstant, {}, {}, std::move(literal)});
}

Instruction* Builder::Splat(const Shape& shape, double value) {
  return Broadcast(Constant(Literal::OfNumbers({shape.type(), {}}, {value})), shape.dims(), {});
}

Instruction* Builder::Convert(Instruction* x, Type type) {
  return x->type() == type ? x : Emit({Opcode::kConvert, x->shape.WithType(type), {x}});
}

Instruction* Builder::Reshape(Instruction* x, Dims dims) {
  return x->dims() == dims ? x : Emit({Opcode::kReshape, {x->type(), std::move(dims)}, {x}});
}

Instruction* Builder::Broadcast(Instruction* x, Dims dims, Dims dimensions) {
  if (x->dims() == dims && absl::c_is_sorted(dimensions)) return x;
  return Emit({Opcode::kBroadcast, {x->type(), std::move(dims)}, {x}, std::move(dimensions)});
}

Instruction* Builder::Sum(Instruction* x, Dims dimensions) {
  const Shape scalar(x->type(), {});
  Computation& add = module_.AddCallee("add");
  Builder body(module_, add);
  Instruction* lhs = body.Parameter(0, scalar);
  add.set_root(body.Add(lhs, body.Parameter(1, scalar)));
  return Emit({Opcode::kReduce, {}, {x, Splat(scalar, 0)}, std::move(dimensions), {&add}});
}

Instruction* Builder::Tuple(std::vector<Instruction*> elements) {
  return Emit({Opcode::kTuple, {}, std::move(elements)});
}

Instruction* Builder::Element(Instruction* tuple, int64_t position) {
  if (tuple->Is(Opcode::kTuple) && position >= 0 && position < std::ssize(tuple->operands)) {
    return tuple->operand(position);
  }
  return Emit({Opcode::kGetTupleElement, {}, {tuple}, Position{position}});
}

}  // namespace fusor

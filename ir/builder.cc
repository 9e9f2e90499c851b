#include "ir/builder.h"

#include "absl/algorithm/container.h"
#include "ir/inference/shape_inference.h"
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

Instruction* Builder::Splat(const Shape& shape, Scalar value) {
  return Broadcast(Constant(Literal::OfScalar(shape.type(), value)), shape.dims(), {});
}

Instruction* Builder::Binary(Opcode opcode, Instruction* a, int64_t number) {
  return Binary(opcode, a, Splat(a->shape, Scalar{static_cast<double>(number), number}));
}

Instruction* Builder::Compare(Direction direction, Instruction* a, Instruction* b) {
  return Emit({Opcode::kCompare, {}, {a, b}, Comparison{direction}});
}

Instruction* Builder::Compare(Direction direction, Instruction* a, int64_t number) {
  return Compare(direction, a, Splat(a->shape, Scalar{static_cast<double>(number), number}));
}

Instruction* Builder::Imag(Instruction* x) {
  return IsComplex(x->type()) ? Unary(Opcode::kImag, x) : Splat(x->shape, 0);
}

Instruction* Builder::Conjugate(Instruction* x) {
  return IsComplex(x->type()) ? Complex(Real(x), Unary(Opcode::kNegate, Imag(x))) : x;
}

Instruction* Builder::Bitcast(Instruction* x, Type type) {
  return x->type() == type ? x : Emit({Opcode::kBitcastConvert, x->shape.WithType(type), {x}});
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

Instruction* Builder::Transpose(Instruction* x, Dims order) {
  return absl::c_is_sorted(order) ? x : Emit({Opcode::kTranspose, {}, {x}, std::move(order)});
}

Instruction* Builder::Untranspose(Instruction* x, const Dims& order) {
  return Transpose(x, InverseOrder(order));
}

Instruction* Builder::Reverse(Instruction* x, Dims dimensions) {
  return dimensions.empty() ? x : Emit({Opcode::kReverse, {}, {x}, std::move(dimensions)});
}

Instruction* Builder::SliceAlong(Instruction* x, int64_t dimension, SliceDim range) {
  Slice slice;
  for (const int64_t dim : x->dims()) slice.push_back({0, dim});
  if (!status_.ok() || std::exchange(slice[dimension], range) == range) return x;
  return Emit({Opcode::kSlice, {}, {x}, slice});
}

Instruction* Builder::Pad(Instruction* x, Padding padding, Instruction* fill) {
  if (padding == Padding(padding.size())) return x;
  return Emit({Opcode::kPad,
               {},
               {x, fill != nullptr ? fill : Splat({x->type(), {}}, 0)},
               std::move(padding)});
}

Instruction* Builder::PadAlong(Instruction* x, int64_t dimension, PaddingDim padding,
                               Instruction* fill) {
  if (!status_.ok()) return x;
  Padding all(x->shape.rank());
  all[dimension] = padding;
  return Pad(x, all, fill);
}

Instruction* Builder::Take(Instruction* x, int64_t dimension, Instruction* position) {
  if (!status_.ok()) return x;
  Arrays operands(x->shape.rank() + 1, Splat(position->shape, 0));
  operands[0] = x;
  operands[dimension + 1] = position;
  Dims sizes = x->dims();
  sizes[dimension] = 1;
  return Reshape(Emit({Opcode::kDynamicSlice, {}, operands, sizes}),
                 Pick(sizes, OtherDimensions(x->shape.rank(), {dimension})));
}

Instruction* Builder::TakeEach(Instruction* x, int64_t dimension, Instruction* positions) {
  return Emit({Opcode::kGather, {}, {x, positions}, Indexing::Along(x->dims(), dimension)});
}

Instruction* Builder::Put(Instruction* x, int64_t dimension, Instruction* position,
                          Instruction* part) {
  if (!status_.ok()) return x;
  Dims sizes = x->dims();
  sizes[dimension] = 1;
  Arrays starts(sizes.size(), Splat(position->shape, 0));
  starts[dimension] = position;
  return Emit({Opcode::kDynamicUpdateSlice, {}, Joined({x, Reshape(part, sizes)}, starts)});
}

Computation* Builder::Function(std::string_view name, const std::vector<Shape>& parameters,
                               absl::FunctionRef<Instruction*(Builder&, const Arrays&)> body) {
  Computation& function = module_.AddCallee(name, computation_);
  Builder inner(module_, function);
  Arrays arguments;
  for (const Shape& shape : parameters)
    arguments.push_back(inner.Parameter(std::ssize(arguments), shape));
  function.set_root(body(inner, arguments));
  status_.Update(inner.status());
  return &function;
}

Computation* Builder::Function(Opcode opcode, Type type) {
  return Function(NameOf(opcode), {{type, {}}, {type, {}}},
                  [&](Builder& b, const Arrays& x) { return b.Binary(opcode, x[0], x[1]); });
}

Instruction* Builder::If(Instruction* condition, const Arrays& operands, Branch if_true,
                         Branch if_false) {
  Instruction* all = Tuple(operands);
  const auto outline = [&](std::string_view name, Branch branch) {
    return Function(name, {all->shape},
                    [&](Builder& b, const Arrays& x) { return branch(b, b.Unpack(x[0])); });
  };
  return Emit({Opcode::kConditional,
               {},
               {condition, all, all},
               {},
               {outline("then", if_true), outline("otherwise", if_false)}});
}

Arrays Builder::While(const Arrays& state, Branch condition,
                      absl::FunctionRef<Arrays(Builder&, const Arrays&)> step) {
  Instruction* start = Tuple(state);
  Computation* body = Function("step", {start->shape}, [&](Builder& b, const Arrays& x) {
    return b.Tuple(step(b, b.Unpack(x[0])));
  });
  Computation* test = Function("has_steps", {start->shape}, [&](Builder& b, const Arrays& x) {
    return condition(b, b.Unpack(x[0]));
  });
  return Unpack(Emit({Opcode::kWhile, start->shape, {start}, {}, {body, test}}));
}

Arrays Builder::Repeat(int64_t count, const Arrays& state,
                       absl::FunctionRef<Arrays(Builder&, Instruction*, const Arrays&)> step) {
  Arrays end = While(
      Joined(state, {Splat({Type::kS64, {}}, 0)}),
      [&](Builder& b, const Arrays& x) { return b.Compare(Direction::kLt, x.back(), count); },
      [&](Builder& b, const Arrays& x) {
        Arrays after = step(b, x.back(), {x.begin(), x.end() - 1});
        after.push_back(b.Binary(Opcode::kAdd, x.back(), 1));
        return after;
      });
  end.pop_back();
  return end;
}

Instruction* Builder::Inline(const Computation& callee, const Arrays& arguments) {
  InstructionMap<Instruction*> copies;
  for (const Instruction* op : callee.instructions()) {
    Arrays operands;
    for (const Instruction* operand : op->operands) operands.push_back(copies.at(operand));
    copies[op] = op->Is(Opcode::kParameter) ? arguments[op->position()] : Clone(*op, operands);
  }
  return copies.at(callee.root());
}

Instruction* Builder::Fold(Opcode fold, Opcode opcode, Instruction* x, Attributes extent) {
  // A sum of nothing is +0, though its identity is -0.
  const Scalar initial =
      opcode == Opcode::kAdd ? Scalar{} : IdentityOf(opcode, x->type()).value_or(Scalar{});
  return Emit({fold,
               {},
               {x, Splat({x->type(), {}}, initial)},
               std::move(extent),
               {Function(opcode, x->type())}});
}

Instruction* Builder::Pack(Arrays results) {
  return results.size() == 1 ? results[0] : Tuple(std::move(results));
}

Arrays Builder::Unpack(Instruction* results) {
  if (!results->shape.is_tuple()) return {results};
  Arrays elements;
  for (int64_t i = 0; i < std::ssize(results->shape.elements()); ++i)
    elements.push_back(Element(results, i));
  return elements;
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

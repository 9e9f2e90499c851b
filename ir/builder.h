#pragma once

#include "ir/module.h"

namespace fusor {

using Arrays = std::vector<Instruction*>;

// Appends instructions to a computation and infers their shapes. The first error sticks, so a
// caller builds a whole expression and checks `status()` once.
class Builder {
 public:
  Builder(Module& module, Computation& computation) : module_(module), computation_(computation) {}

  const absl::Status& status() const { return status_; }

  // The general form. `instruction.shape` matters only where the operands leave it open.
  Instruction* Emit(Instruction instruction);
  // A copy of `original` on other operands.
  Instruction* Clone(const Instruction& original, std::vector<Instruction*> operands);

  Instruction* Parameter(int64_t number, Shape shape);
  Instruction* Constant(Literal literal);
  // `x * factor` and `x + term`, for floats.
  Instruction* Scale(Instruction* x, double factor) { return Mul(x, Splat(x->shape, factor)); }
  Instruction* Shift(Instruction* x, double term) { return Add(x, Splat(x->shape, term)); }
  // `value` in every element.
  Instruction* Splat(const Shape& shape, double value);
  Instruction* Splat(const Shape& shape, Scalar value);

  Instruction* Unary(Opcode opcode, Instruction* x) { return Emit({opcode, {}, {x}}); }
  Instruction* Binary(Opcode opcode, Instruction* a, Instruction* b) {
    return Emit({opcode, {}, {a, b}});
  }
  Instruction* Add(Instruction* a, Instruction* b) { return Binary(Opcode::kAdd, a, b); }
  Instruction* Sub(Instruction* a, Instruction* b) { return Binary(Opcode::kSubtract, a, b); }
  Instruction* Mul(Instruction* a, Instruction* b) { return Binary(Opcode::kMultiply, a, b); }
  Instruction* Div(Instruction* a, Instruction* b) { return Binary(Opcode::kDivide, a, b); }
  // a * b + c, with no rounding in between.
  Instruction* MultiplyAdd(Instruction* a, Instruction* b, Instruction* c) {
    return IsFloat(c->type()) ? Emit({Opcode::kMultiplyAdd, {}, {a, b, c}}) : Add(Mul(a, b), c);
  }

  // With a number in every element of the right operand.
  Instruction* Binary(Opcode opcode, Instruction* a, int64_t number);
  Instruction* Compare(Direction direction, Instruction* a, Instruction* b);
  Instruction* Compare(Direction direction, Instruction* a, int64_t number);
  Instruction* Select(Instruction* condition, Instruction* a, Instruction* b) {
    return Emit({Opcode::kSelect, {}, {condition, a, b}});
  }
  Instruction* Iota(const Shape& shape, int64_t dimension) {
    return Emit({Opcode::kIota, shape, {}, Dims{dimension}});
  }
  Instruction* Concatenate(Arrays parts, int64_t dimension) {
    return Emit({Opcode::kConcatenate, {}, std::move(parts), Dims{dimension}});
  }

  Instruction* Complex(Instruction* real, Instruction* imaginary) {
    return Binary(Opcode::kComplex, real, imaginary);
  }
  // Zeros, unless `x` is complex.
  Instruction* Imag(Instruction* x);

  // These return `x` itself when they would change nothing.
  Instruction* Real(Instruction* x) { return IsComplex(x->type()) ? Unary(Opcode::kReal, x) : x; }
  Instruction* Conjugate(Instruction* x);
  Instruction* Convert(Instruction* x, Type type);
  // To a type of the same width.
  Instruction* Bitcast(Instruction* x, Type type);
  Instruction* Reshape(Instruction* x, Dims dims);
  // Dimension i of `x` becomes dimension `dimensions[i]` of the result.
  Instruction* Broadcast(Instruction* x, Dims dims, Dims dimensions);
  // Dimension i of the result is dimension `order[i]` of `x`.
  Instruction* Transpose(Instruction* x, Dims order);
  // The inverse: dimension i of `x` is dimension `order[i]` of the result.
  Instruction* Untranspose(Instruction* x, const Dims& order);
  Instruction* Reverse(Instruction* x, Dims dimensions);
  Instruction* SliceAlong(Instruction* x, int64_t dimension, SliceDim range);
  // With zeros, unless there is a `fill`.
  Instruction* Pad(Instruction* x, Padding padding, Instruction* fill = nullptr);
  Instruction* PadAlong(Instruction* x, int64_t dimension, PaddingDim padding,
                        Instruction* fill = nullptr);

  // The part of `x` at a scalar `position` along one dimension, which it drops.
  Instruction* Take(Instruction* x, int64_t dimension, Instruction* position);
  // The parts at each of a vector of positions, which are clamped, side by side in that dimension.
  Instruction* TakeEach(Instruction* x, int64_t dimension, Instruction* positions);
  // `x` with the part at a scalar position replaced.
  Instruction* Put(Instruction* x, int64_t dimension, Instruction* position, Instruction* part);

  // Adds a computation for this one to call. `body` gets its parameters and returns its root.
  Computation* Function(std::string_view name, const std::vector<Shape>& parameters,
                        absl::FunctionRef<Instruction*(Builder&, const Arrays&)> body);
  // `opcode(a, b)` on scalars.
  Computation* Function(Opcode opcode, Type type);
  // Runs one of two functions of `operands`, as a pred scalar says.
  using Branch = absl::FunctionRef<Instruction*(Builder&, const Arrays&)>;
  Instruction* If(Instruction* condition, const Arrays& operands, Branch if_true, Branch if_false);
  // Replaces `state` by what `step` makes of it, for as long as `condition` holds.
  Arrays While(const Arrays& state, Branch condition,
               absl::FunctionRef<Arrays(Builder&, const Arrays&)> step);
  // The same for each s64 counter from 0 to count - 1.
  Arrays Repeat(int64_t count, const Arrays& state,
                absl::FunctionRef<Arrays(Builder&, Instruction* counter, const Arrays&)> step);
  // A copy of the callee's instructions. Returns the copy of its root.
  Instruction* Inline(const Computation& callee, const Arrays& arguments);
  // By an opcode that has an identity.
  Instruction* Reduce(Opcode opcode, Instruction* x, Dims dimensions) {
    return Fold(Opcode::kReduce, opcode, x, std::move(dimensions));
  }
  // Whether every element of a pred array holds.
  Instruction* All(Instruction* x) {
    return Reduce(Opcode::kAnd, x, OtherDimensions(x->shape.rank(), {}));
  }
  // Folds each window, from the opcode's identity.
  Instruction* ReduceWindow(Opcode opcode, Instruction* x, Window window) {
    return Fold(Opcode::kReduceWindow, opcode, x, std::move(window));
  }
  Instruction* Sum(Instruction* x, Dims dimensions) {
    return Reduce(Opcode::kAdd, x, std::move(dimensions));
  }

  Instruction* Tuple(std::vector<Instruction*> elements);
  Instruction* Element(Instruction* tuple, int64_t position);
  // Opcodes with any number of results give an array for one, and otherwise a tuple.
  Instruction* Pack(Arrays results);
  Arrays Unpack(Instruction* results);

 private:
  Instruction* Fold(Opcode fold, Opcode opcode, Instruction* x, Attributes extent);

  Module& module_;
  Computation& computation_;
  absl::Status status_;
};

}  // namespace fusor

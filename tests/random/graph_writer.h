// Writes random graphs whose results are exact, so that any difference is a fault.
//
// Floats hold only whole numbers, and each array carries a bound on them. An op whose result could
// outgrow its type's mantissa first clamps its operands.

#pragma once

#include <random>

#include "ir/builder.h"

namespace fusor {

// The same module for the same seed.
absl::StatusOr<Module> RandomModule(uint64_t seed);

class GraphWriter {
 public:
  static constexpr int64_t kMaxElements = 3000;

  // Only the entry, at depth 0, may gain parameters.
  GraphWriter(Builder& builder, std::mt19937_64& random, int depth)
      : b_(builder), random_(random), depth_(depth) {}

  // Adds ops on the arrays so far.
  void Grow(int64_t ops);
  // The newest array, and some others.
  Instruction* Results();

 private:
  // Dice. Both ends are included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool OneIn(int64_t n) { return Between(1, n) == 1; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  template <typename T>
  std::vector<T> Shuffled(std::vector<T> values) {
    for (int64_t i = 1; i < std::ssize(values); ++i) std::swap(values[i], values[Between(0, i)]);
    return values;
  }
  Dims SomeDimensions(int rank);
  Dims RandomDims();
  Type NumberType();
  Opcode FoldOpcode() {
    return OneOf({Opcode::kAdd, Opcode::kAdd, Opcode::kMaximum, Opcode::kMinimum});
  }

  // Arrays, in graph_writer.cc.
  Instruction* Bounded(Instruction* x, int64_t bound);
  int64_t BoundOf(const Instruction* x) const;
  Instruction* Within(Instruction* x, int64_t bound);
  // Makes room for a sum of this many elements, or of products of two. It may widen the type.
  Instruction* Summable(Instruction* x, int64_t terms, bool as_factor = false);
  Instruction* As(Instruction* x, Type type);
  Instruction* Any();
  Instruction* NewParameter(const Shape& shape);
  Instruction* Like(const Shape& shape);
  // Mostly in [0, last], and sometimes just outside.
  Instruction* Indices(const Dims& dims, int64_t last);
  Arrays Starts(const Dims& dims);

  // Ops, in dense_ops.cc.
  Instruction* Elementwise(Instruction* x);
  Instruction* Rearrange(Instruction* x);
  Instruction* Resize(Instruction* x);
  Instruction* Reduce(Instruction* x);
  Instruction* ArgMax(Instruction* x);
  Instruction* Pool(Instruction* x);
  Instruction* LongWindow(Instruction* x);
  Instruction* Multiply(Instruction* x);
  Instruction* Convolve(Instruction* x);
  // In dynamic_ops.cc.
  Instruction* SliceAtRunTime(Instruction* x);
  Instruction* GatherOrScatter(Instruction* x);
  Instruction* Sort(Instruction* x);
  Instruction* Loop(Instruction* x);
  Instruction* Branch(Instruction* x);
  // Grows a nested graph from `arguments`, and returns small arrays of the given shapes.
  Arrays Nest(Builder& inner, const Arrays& arguments, const std::vector<Shape>& results);

  // The bound of parameters, and of whatever enters or leaves a nested graph.
  static constexpr int64_t kSmall = 4;

  Builder& b_;
  std::mt19937_64& random_;
  int depth_;
  int64_t parameters_ = 0;
  Arrays arrays_;
  InstructionMap<int64_t> bounds_;
};

}  // namespace fusor

#pragma once

#include <optional>

#include "compiler/backends/generated/codegen/kernel_builder.h"
#include "ir/module.h"

namespace fusor {

// The function that a reduce, reduce-window or scatter folds with.
class Combiner {
 public:
  Combiner(KernelBuilder& builder, const Computation& computation);

  // The value that changes nothing, if the function is an opcode known to have one. Such a
  // function is also associative and commutative.
  std::optional<Value> Identity(Type type) const;
  // The narrowest type that folds `type` by the numerical rules: sums widen, maxima need not.
  Type StateType(Type type) const;

  // The result has the types of `state`.
  Values operator()(const Values& state, const Values& next) const;

 private:
  KernelBuilder& b_;
  const Computation& computation_;
  std::optional<Opcode> opcode_;
};

Values SelectAll(KernelBuilder& b, const Condition& condition, const Values& if_true,
                 const Values& if_false);

}  // namespace fusor

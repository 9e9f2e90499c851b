#pragma once

#include "absl/container/inlined_vector.h"
#include "ir/evaluator/array_ops.h"
#include "ir/evaluator/scalar_ops.h"

namespace fusor {

using Scalars = absl::InlinedVector<Scalar, 2>;

// Calls a computation on scalars. One that is a single opcode runs without rounding, which is how
// sums stay in double precision.
class ScalarFunction {
 public:
  explicit ScalarFunction(const Computation& computation)
      : computation_(computation),
        parameters_(computation.Parameters()),
        is_one_opcode_(AsBinaryOpcode(computation).has_value()) {}

  const absl::Status& status() const { return status_; }

  Scalars operator()(Scalars first, const Scalars& second) {
    if (is_one_opcode_) return {ApplyElementwise(*computation_.root(), {first[0], second[0]})};
    first.insert(first.end(), second.begin(), second.end());
    Leaves arguments;
    for (size_t i = 0; i < first.size(); ++i) {
      arguments.push_back(Literal::OfScalar(parameters_[i]->type(), first[i]));
    }
    const absl::StatusOr<Leaves> leaves = Evaluate(computation_, arguments);
    status_.Update(leaves.status());
    if (!leaves.ok()) return second;
    Scalars results;
    for (const Literal& leaf : *leaves) results.push_back(leaf.Get(0));
    return results;
  }

 private:
  const Computation& computation_;
  std::vector<Instruction*> parameters_;
  bool is_one_opcode_;
  absl::Status status_;
};

inline Scalars ElementsAt(Operands arrays, int64_t offset) {
  Scalars elements;
  for (const Literal& array : arrays) elements.push_back(array.Get(offset));
  return elements;
}

}  // namespace fusor

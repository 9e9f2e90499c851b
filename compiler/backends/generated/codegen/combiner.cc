#include "compiler/backends/generated/codegen/combiner.h"

#include <cmath>

#include "compiler/backends/generated/codegen/elementwise.h"

namespace fusor {

Combiner::Combiner(KernelBuilder& builder, const Computation& computation)
    : b_(builder), computation_(computation), opcode_(AsBinaryOpcode(computation)) {}

std::optional<Value> Combiner::Identity(Type type) const {
  const std::optional<Scalar> identity = opcode_ ? IdentityOf(*opcode_, type) : std::nullopt;
  return identity ? std::optional(b_.Constant(type, *identity)) : std::nullopt;
}

Type Combiner::StateType(Type type) const {
  const bool rounds = opcode_ && opcode_ != Opcode::kMaximum && opcode_ != Opcode::kMinimum;
  return rounds ? AccumulatorType(type) : type;
}

Values Combiner::operator()(const Values& state, const Values& next) const {
  if (opcode_)
    return {
        EmitElementwise(b_, *computation_.root(), {state[0], b_.Convert(next[0], state[0].type)})};
  Values arguments = state;
  arguments.insert(arguments.end(), next.begin(), next.end());
  Values results = EmitScalarCall(b_, computation_, arguments);
  for (size_t i = 0; i < results.size(); ++i) results[i] = b_.Convert(results[i], state[i].type);
  return results;
}

Values SelectAll(KernelBuilder& b, const Condition& condition, const Values& if_true,
                 const Values& if_false) {
  Values chosen;
  for (size_t i = 0; i < if_true.size(); ++i)
    chosen.push_back(b.Select(condition, if_true[i], if_false[i]));
  return chosen;
}

}  // namespace fusor

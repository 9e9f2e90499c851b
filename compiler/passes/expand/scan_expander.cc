#include "compiler/passes/expand/scan_expander.h"

#include "compiler/passes/pass.h"

namespace fusor {
namespace {

using enum Opcode;

// The opcode, if the function gives `opcode(slice, carry)` as both its output and its next carry.
std::optional<Opcode> RunningOpcode(const Instruction& scan) {
  const Arrays results = scan.callees[0]->Outputs();
  const Arrays parameters = scan.callees[0]->Parameters();
  if (scan.get<Scan>().carries != 1 || parameters.size() != 2 || results.size() != 2 ||
      results[0] != results[1])
    return std::nullopt;
  const Instruction& step = *results[0];
  const bool folds = std::ranges::is_permutation(step.operands, parameters) &&
                     IdentityOf(step.opcode, step.type());
  return folds ? std::optional(step.opcode) : std::nullopt;
}

Instruction* AsWindow(const Instruction& op, Opcode opcode, Builder& b) {
  const auto [d, carries, reversed] = op.get<Scan>();
  const Type type = op.operand(0)->type();
  const Type wide = AccumulatorType(type);
  const Dims& dims = op.operand(0)->dims();
  const int64_t last = dims[d] - 1;
  Window window(dims.size());
  window[d] = {dims[d], 1, reversed ? 0 : last, reversed ? last : 0};
  const Arrays operands = {b.Convert(op.operand(0), wide),
                           b.Splat({wide, {}}, IdentityOf(opcode, wide).value_or(Scalar{}))};
  Instruction* running = b.Emit({kReduceWindow, {}, operands, window, {b.Function(opcode, wide)}});
  Instruction* first = b.Broadcast(b.Convert(op.operand(1), wide), dims,
                                   OtherDimensions(running->shape.rank(), {d}));
  Instruction* output = b.Convert(b.Binary(opcode, running, first), type);
  return b.Tuple(
      {output, b.Take(output, d, b.Splat({Type::kS64, {}}, Scalar::Integer(reversed ? 0 : last)))});
}

// The loop's state is the inputs, the outputs and the carries.
Instruction* AsLoop(const Instruction& op, Builder& b) {
  const auto& scan = op.get<Scan>();
  const int64_t length = op.operand(0)->dims()[scan.dimension];
  const int64_t inputs = std::ssize(op.operands) - scan.carries;
  const std::vector<Shape> shapes = op.shape.Leaves();
  Arrays state(op.operands.begin(), op.operands.begin() + inputs);
  for (int64_t i = 0; i < std::ssize(shapes) - scan.carries; ++i)
    state.push_back(b.Splat(shapes[i], 0));
  state.insert(state.end(), op.operands.begin() + inputs, op.operands.end());

  const auto trip = [&](Builder& step, Instruction* counter, Arrays arrays) {
    Instruction* position =
        scan.reversed ? step.Unary(kNegate, step.Binary(kSubtract, counter, length - 1)) : counter;
    Arrays arguments;
    for (int64_t i = 0; i < inputs; ++i)
      arguments.push_back(step.Take(arrays[i], scan.dimension, position));
    arguments.insert(arguments.end(), arrays.end() - scan.carries, arrays.end());
    const Arrays results = step.Unpack(step.Inline(*op.callees[0], arguments));
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      Instruction*& array = arrays[inputs + i];
      array = i < std::ssize(results) - scan.carries
                  ? step.Put(array, scan.dimension, position, results[i])
                  : results[i];
    }
    return arrays;
  };
  if (length > 0) state = b.Repeat(length, state, trip);
  state.erase(state.begin(), state.begin() + inputs);
  return op.shape.is_tuple() ? b.Tuple(state) : state[0];
}

}  // namespace

absl::StatusOr<bool> ExpandScans(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    if (!op.Is(kScan)) return nullptr;
    const std::optional<Opcode> opcode = RunningOpcode(op);
    return opcode && op.operand(0)->shape.count() > 0 ? AsWindow(op, *opcode, b) : AsLoop(op, b);
  });
}

}  // namespace fusor

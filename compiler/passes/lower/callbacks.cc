#include "compiler/passes/lower/callbacks.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "ir/builder.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

// Edits the custom call in place, and says whether it has effects.
absl::StatusOr<bool> ReadCallback(Instruction& op) {
  OpOptions options = op.get<NamedOp>().options;
  options.try_emplace("pure", false);
  const auto* name = std::get_if<std::string>(&options["name"].value);
  const auto* is_pure = std::get_if<bool>(&options["pure"].value);
  if (name == nullptr || is_pure == nullptr || options.size() != 2) {
    return InvalidArgument("a callback takes a name, and pure as true or false; got ",
                           ToJson(op.get<NamedOp>().options));
  }
  if (absl::c_any_of(op.shape.elements(), std::mem_fn(&Shape::is_tuple)))
    return InvalidArgument("a callback gives an array or a tuple of arrays; got ", op.shape);
  Callback callback = {.name = *name, .results = op.shape.Leaves()};
  for (const Instruction* operand : op.operands) callback.arguments.push_back(operand->shape);
  op.opcode = kCallback;
  op.attributes = std::move(callback);
  return !*is_pure;
}

Instruction* Repack(Builder& b, const Shape& shape, Arrays parts) {
  return shape.is_tuple() ? b.Tuple(std::move(parts)) : parts[0];
}

// Copies computations, and threads the turn through the copies.
class Sequencer {
 public:
  absl::Status FindEffects(const Module& module) {
    for (const Computation* computation : module.computations()) {
      for (Instruction* op : computation->instructions()) {
        ASSIGN_OR_RETURN(const bool has_effects, At("instruction " + op->name, HasEffects(*op)));
        if (has_effects) with_effects_.insert({op, computation});
      }
    }
    return absl::OkStatus();
  }

  bool has_callbacks() const { return has_callbacks_; }
  bool has_effects(const void* code) const { return with_effects_.contains(code); }

  Instruction* Inline(Builder& b, const Computation& callee, const Arrays& arguments,
                      Instruction*& turn) const {
    InstructionMap<Instruction*> copies;
    for (const Instruction* op : callee.instructions()) {
      Arrays operands;
      for (const Instruction* operand : op->operands) operands.push_back(copies.at(operand));
      copies[op] = op->Is(kParameter) ? arguments[op->position()]
                   : has_effects(op)  ? InTurn(b, *op, std::move(operands), turn)
                                      : b.Clone(*op, std::move(operands));
    }
    return copies.at(callee.root());
  }

 private:
  absl::StatusOr<bool> HasEffects(Instruction& op) {
    if (op.Is(kCustomCall) && op.get<NamedOp>().name == "callback") {
      has_callbacks_ = true;
      return ReadCallback(op);
    }
    if (absl::c_none_of(op.callees, [&](auto* callee) { return has_effects(callee); }))
      return false;
    if (op.Is(kCall) || op.kind() == OpKind::kControlFlow) return true;
    return Unimplemented("the function of a ", NameOf(op.opcode), " cannot have effects");
  }

  Instruction* InTurn(Builder& b, const Instruction& op, Arrays operands,
                      Instruction*& turn) const {
    if (op.Is(kCall)) return Inline(b, *op.callees[0], operands, turn);
    Arrays results = op.Is(kWhile)         ? Loop(b, op, operands[0], turn)
                     : op.Is(kConditional) ? Branch(b, op, std::move(operands), turn)
                                           : Call(b, op, std::move(operands), turn);
    turn = results.back();
    results.pop_back();
    return Repack(b, op.shape, std::move(results));
  }

  // These three return the op's results, and then the turn.

  static Arrays Call(Builder& b, Instruction op, Arrays operands, Instruction* turn) {
    op.shape = Shape::Tuple(Joined(op.shape.Leaves(), {turn->shape}));
    return b.Unpack(b.Clone(op, Joined(std::move(operands), {turn})));
  }

  Arrays Branch(Builder& b, Instruction op, Arrays operands, Instruction* turn) const {
    for (size_t i = 0; i < op.callees.size(); ++i) {
      const Computation& branch = *op.callees[i];
      Instruction* both = operands[i + 1] = b.Tuple({operands[i + 1], turn});
      op.callees[i] =
          b.Function(branch.name(), {both->shape}, [&](Builder& inner, const Arrays& x) {
            Instruction* next = inner.Element(x[0], 1);
            const Arrays results =
                inner.Unpack(Inline(inner, branch, {inner.Element(x[0], 0)}, next));
            return inner.Tuple(Joined(results, {next}));
          });
    }
    return b.Unpack(b.Clone(op, std::move(operands)));
  }

  // A condition cannot pass the turn on, so one with effects runs before the loop and after each
  // trip, and the state keeps its answer.
  Arrays Loop(Builder& b, const Instruction& op, Instruction* start, Instruction* turn) const {
    const Computation& condition = *op.callees[1];
    const bool tests_early = has_effects(&condition);
    const auto save = [&](Builder& in, Instruction* state, Instruction* next) {
      Arrays saved = in.Unpack(state);
      if (tests_early) saved.push_back(Inline(in, condition, {state}, next));
      return Joined(saved, {next});
    };
    const int extras = tests_early ? 2 : 1;
    const auto restore = [&](Builder& in, const Arrays& saved) {
      return Repack(in, op.shape, {saved.begin(), saved.end() - extras});
    };
    Arrays end = b.While(
        save(b, start, turn),
        [&](Builder& in, const Arrays& saved) {
          return tests_early ? saved[saved.size() - 2] : in.Inline(condition, {restore(in, saved)});
        },
        [&](Builder& in, const Arrays& saved) {
          Instruction* next = saved.back();
          Instruction* state = Inline(in, *op.callees[0], {restore(in, saved)}, next);
          return save(in, state, next);
        });
    if (tests_early) end.erase(end.end() - 2);
    return end;
  }

  // Instructions and computations.
  absl::flat_hash_set<const void*> with_effects_;
  bool has_callbacks_ = false;
};

}  // namespace

absl::StatusOr<bool> LowerCallbacks(Module& module) {
  Sequencer sequencer;
  RETURN_IF_ERROR(sequencer.FindEffects(module));
  const Computation& original = module.entry();
  if (!sequencer.has_effects(&original)) return sequencer.has_callbacks();
  Computation& entry = module.AppendComputation(original.name());
  Builder b(module, entry);
  Arrays parameters;
  for (const Instruction* parameter : original.Parameters())
    parameters.push_back(b.Emit(*parameter));
  Instruction* turn = b.Splat({Type::kU8, {}}, 0);
  Instruction* results = sequencer.Inline(b, original, parameters, turn);
  entry.set_root(b.Tuple({results, turn}));
  RETURN_IF_ERROR(b.status());
  return true;
}

}  // namespace fusor

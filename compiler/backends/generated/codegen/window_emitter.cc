#include "compiler/backends/generated/codegen/window_emitter.h"

#include "compiler/backends/generated/codegen/combiner.h"
#include "compiler/index/access.h"

namespace fusor {
namespace {

// The winner of a window that has only padding. It is no tap's number.
constexpr int64_t kNoTap = -1;

class WindowEmitter {
 public:
  WindowEmitter(ElementalEmitter& elements, const Instruction& op, const Index& index)
      : elements_(elements),
        indices_(elements.indices()),
        b_(elements.builder()),
        op_(op),
        index_(index),
        extents_(FoldExtents(op)),
        looped_(LoopedFoldDimensions(op)) {}

  Value Reduce() {
    const Combiner combine(b_, *op_.callees[0]);
    const auto arrays = FoldedOperands(op_);
    Values state;
    for (size_t i = arrays.size(); i < op_.operands.size(); ++i) {
      state.push_back(b_.Convert(elements_.Evaluate(op_.operand(i), {}),
                                 combine.StateType(op_.operand(i)->type())));
    }
    if (const std::optional<Value> identity = combine.Identity(state[0].type)) {
      return b_.Convert(combine(state, {ReduceByRows(combine, *identity, {})})[0], op_.type());
    }
    state = FoldTaps({}, state, [&](const Tap& tap, const Values& before) {
      Values next;
      for (const Instruction* array : arrays) next.push_back(elements_.Evaluate(array, tap.index));
      const Condition inside = indices_.Emit(tap.guard);
      return SelectAll(b_, inside, combine(before, next), before);
    });
    return b_.Convert(state[op_.component.value_or(0)], op_.type());
  }

  // The state is the best value, its tap, and whether there has been a tap yet.
  Value Select() {
    const Instruction* input = op_.operand(0);
    const Values start = {b_.Number(input->type(), 0), b_.Integer(op_.type(), kNoTap),
                          b_.Integer(Type::kPred, 0)};
    return FoldTaps({}, start, [&](const Tap& tap, const Values& before) {
      const Values next = {elements_.Evaluate(input, tap.index), TapNumber(tap, op_.type()),
                           b_.Integer(Type::kPred, 1)};
      const Values better = {Prefer(before[0], next[0], before[0], next[0]),
                             Prefer(before[0], next[0], before[1], next[1]), next[2]};
      const Values after = SelectAll(b_, before[2], better, next);
      return SelectAll(b_, indices_.Emit(tap.guard), after, before);
    })[1];
  }

  // A gather: each element looks at the windows that cover it, so nothing needs atomics or zeroing.
  Value Scatter() {
    const Combiner combine(b_, *op_.callees[0]);
    const Value start =
        b_.Convert(elements_.Evaluate(op_.operand(2), {}), combine.StateType(op_.type()));
    const Values total = FoldTaps({}, {start}, [&](const Tap& tap, const Values& before) -> Values {
      Value winner = elements_.Evaluate(op_.operand(0), tap.index);
      const Value source = elements_.Evaluate(op_.operand(1), tap.index);
      const Value none = b_.Integer(winner.type, kNoTap);
      winner = b_.Select(indices_.Emit(tap.guard), winner, none);
      const Value number =
          b_.Binary(Opcode::kMaximum, TapNumber(tap, winner.type), b_.Integer(winner.type, 0));
      const std::optional<Value> identity = combine.Identity(source.type);
      if (!identity) {
        const Value won = b_.Compare(Direction::kEq, winner, number);
        return SelectAll(b_, won, combine(before, {source}), before);
      }
      // Small 16-bit integers compare the same as floats, where pairs compare at once.
      const Type compared = ByteWidth(winner.type) == 2 ? Type::kF16 : winner.type;
      winner = b_.Bitcast(winner, compared);
      return combine(before, {EmitSelectWhere(b_, Direction::kEq, winner,
                                              b_.Bitcast(number, compared), source, *identity)});
    });
    return b_.Convert(total[0], op_.type());
  }

 private:
  using Step = absl::FunctionRef<Values(const Tap&, const Values&)>;

  // Folds `body` along the next dimension of the box, as a loop or unrolled.
  Values FoldDimension(const Index& prefix, Values state,
                       absl::FunctionRef<Values(const Index&, Values)> body) {
    const auto at = [&](const IndexExpr& position, Values carried) {
      Index step = prefix;
      step.push_back(position);
      return body(step, std::move(carried));
    };
    const int64_t extent = extents_[prefix.size()];
    if (std::ssize(prefix) < looped_) {
      for (Value& value : state) value = b_.Splat(value, UsesLane(index_) ? indices_.lanes() : 1);
      return indices_.For(extent, state, at);
    }
    for (int64_t position = 0; position < extent; ++position) state = at(position, state);
    return state;
  }

  // Visits the taps in window order.
  Values FoldTaps(const Index& prefix, const Values& state, Step step) {
    if (prefix.size() < extents_.size()) {
      return FoldDimension(prefix, state, [&](const Index& longer, const Values& carried) {
        return FoldTaps(longer, carried, step);
      });
    }
    const Tap tap = TapAt(op_, index_, prefix);
    return tap.guard.never() ? state : step(tap, state);
  }

  // Each row is reduced by itself, so windows that overlap vertically share their rows' results.
  Value ReduceByRows(const Combiner& combine, Value identity, const Index& prefix) {
    if (prefix.size() < extents_.size()) {
      return FoldDimension(prefix, {identity}, [&](const Index& longer, const Values& carried) {
        return combine(carried, {ReduceByRows(combine, identity, longer)});
      })[0];
    }
    const Tap tap = TapAt(op_, index_, prefix);
    if (tap.guard.never()) return identity;
    const Value element = elements_.Evaluate(op_.operand(0), tap.index);
    const Value padding = b_.Convert(identity, element.type);
    return b_.Convert(b_.Select(indices_.Emit(tap.guard), element, padding), identity.type);
  }

  Value TapNumber(const Tap& tap, Type type) { return b_.Convert(indices_.Emit(tap.number), type); }

  // `select(best, next) ? kept : replaced`, by the instruction's own select computation.
  Value Prefer(Value best, Value next, Value kept, Value replaced) {
    return EmitSelectWhere(b_, *op_.callees[0], best, next, kept, replaced);
  }

  ElementalEmitter& elements_;
  IndexEmitter& indices_;
  KernelBuilder& b_;
  const Instruction& op_;
  const Index& index_;
  Dims extents_;
  int looped_;
};

}  // namespace

Value EmitWindow(ElementalEmitter& elements, const Instruction& op, const Index& index) {
  WindowEmitter emitter(elements, op, index);
  if (op.Is(Opcode::kReduceWindow)) return emitter.Reduce();
  return op.Is(Opcode::kWindowSelect) ? emitter.Select() : emitter.Scatter();
}

}  // namespace fusor

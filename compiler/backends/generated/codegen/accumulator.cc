#include "compiler/backends/generated/codegen/accumulator.h"

#include <cmath>

#include "compiler/backends/generated/codegen/combiner.h"
#include "compiler/index/access.h"

namespace fusor {
namespace {

class ReduceAccumulator : public Accumulator {
 public:
  ReduceAccumulator(const Fold& fold, ElementalEmitter& elements)
      : b_(elements.builder()),
        combine_(b_, *fold[0]->callees[0]),
        is_sum_(AsBinaryOpcode(*fold[0]->callees[0]) == Opcode::kAdd && IsFloat(fold[0]->type())) {
    const std::vector<Type> types = StateTypes(fold);
    for (size_t i = 0; i < types.size(); ++i) {
      initial_.push_back(
          b_.Convert(elements.Evaluate(fold[0]->operand(types.size() + i), {}), types[i]));
    }
    identity_ = combine_.Identity(types[0]);
  }

  // With a known identity, the initial value counts exactly once. Otherwise it is the identity,
  // as HLO requires.
  Values Empty(int lanes) override {
    Values state = identity_ ? Values{*identity_} : initial_;
    for (Value& value : state) value = b_.Splat(value, lanes);
    return state;
  }
  Values Add(const Values& state, const Values& elements) override {
    if (is_sum_) return {b_.Accumulate(state[0], b_.Convert(elements[0], state[0].type))};
    return combine_(state, elements);
  }
  Values Merge(const Values& a, const Values& b) override { return combine_(a, b); }
  bool commutes() const override { return identity_.has_value(); }
  Values Finish(const Values& state) override {
    return identity_ ? combine_(initial_, state) : state;
  }

 private:
  KernelBuilder& b_;
  Combiner combine_;
  bool is_sum_;
  Values initial_;
  std::optional<Value> identity_;
};

// The state is a count, a sum, and a sum of squared deviations, updated as Youngs and Cramer do
// and merged as Chan does. If two samples of the group agree closely, it lies far from zero, and
// elements are first shifted by one of them. That is exact, and keeps the sums small.
class MomentsAccumulator : public Accumulator {
 public:
  MomentsAccumulator(const Fold& fold, ElementalEmitter& elements,
                     const std::vector<Index>& samples)
      : b_(elements.builder()), type_(fold[0]->type()), shift_(b_.Number(type_, 0)) {
    if (samples.empty()) return;
    const Value first = elements.Evaluate(fold[0]->operand(0), samples[0]);
    const Value gap = b_.Sub(first, elements.Evaluate(fold[0]->operand(0), samples[1]));
    const auto magnitude = [&](Value x) { return b_.Intrinsic("llvm.fabs", type_, {x}); };
    // Infinities and NaNs never agree.
    const Value agree =
        b_.Compare(Direction::kLt, magnitude(b_.Mul(gap, b_.Number(type_, 16))), magnitude(first));
    shift_ = b_.Select(agree, first, shift_);
  }

  // Every lane has the same count.
  Values Empty(int lanes) override {
    const Value zero = b_.Number(type_, 0);
    return {zero, b_.Splat(zero, lanes), b_.Splat(zero, lanes)};
  }

  Values Add(const Values& state, const Values& elements) override {
    const Value shifted = b_.Sub(elements[0], shift_);
    const Value count = b_.Add(state[0], b_.Number(type_, 1));
    const Value deviation = b_.MultiplyAdd(b_.Negate(state[1]), Inverse(state[0]), shifted);
    const Value weight = b_.Mul(state[0], Inverse(count));
    return {count, b_.Add(state[1], shifted),
            b_.MultiplyAdd(deviation, b_.Mul(deviation, weight), state[2])};
  }

  Values Merge(const Values& a, const Values& b) override {
    const Value count = b_.Add(a[0], b[0]);
    const Value a_mean = b_.Mul(a[1], Inverse(a[0]));
    const Value gap = b_.Sub(a_mean, b_.Mul(b[1], Inverse(b[0])));
    const Value weight = b_.Mul(b_.Mul(a[0], b[0]), Inverse(count));
    return {count, b_.Add(a[1], b[1]),
            b_.MultiplyAdd(gap, b_.Mul(gap, weight), b_.Add(a[2], b[2]))};
  }
  bool commutes() const override { return true; }

  Values Finish(const Values& state) override {
    // With an infinite element the mean is infinite too, and their difference is NaN.
    const Value nan_unless_finite = b_.Sub(state[1], state[1]);
    return {b_.MultiplyAdd(state[0], shift_, state[1]), b_.Add(state[2], nan_unless_finite)};
  }

 private:
  // An empty state has a sum of 0, so any finite inverse will do for it.
  Value Inverse(Value count) {
    const Value one = b_.Number(type_, 1);
    const Value at_least_one = b_.Binary(Opcode::kMaximum, count, one);
    return type_ == Type::kF32 ? b_.ForEachLane(Approximation::kNormalInverse, {at_least_one})
                               : b_.Binary(Opcode::kDivide, one, at_least_one);
  }

  KernelBuilder& b_;
  Type type_;
  Value shift_;
};

}  // namespace

std::unique_ptr<Accumulator> Accumulator::For(const Fold& fold, ElementalEmitter& elements,
                                              const std::vector<Index>& samples) {
  if (fold[0]->Is(Opcode::kReduce)) return std::make_unique<ReduceAccumulator>(fold, elements);
  return std::make_unique<MomentsAccumulator>(fold, elements, samples);
}

Accumulators::Accumulators(const std::vector<Fold>& folds, ElementalEmitter& elements,
                           Places samples)
    : folds_(folds), elements_(elements) {
  for (const Fold& fold : folds)
    accumulators_.push_back(Accumulator::For(fold, elements, samples(*fold[0]->operand(0))));
}

template <typename Part>
Values Accumulators::Join(Part part) const {
  Values joined;
  ptrdiff_t start = 0;
  for (size_t i = 0; i < folds_.size(); ++i) {
    const ptrdiff_t end = start + std::ssize(StateTypes(folds_[i]));
    const Values values =
        part(i, [&](const Values& all) { return Values(all.begin() + start, all.begin() + end); });
    joined.insert(joined.end(), values.begin(), values.end());
    start = end;
  }
  return joined;
}

Values Accumulators::Empty(int lanes) const {
  return Join([&](size_t i, auto) { return accumulators_[i]->Empty(lanes); });
}

Values Accumulators::Add(const Values& state, Places places) const {
  return Join([&](size_t i, auto own) {
    Values updated = own(state);
    const auto arrays = FoldedOperands(*folds_[i][0]);
    for (const Index& index : places(*arrays[0])) {
      Values next;
      for (const Instruction* array : arrays) next.push_back(elements_.Evaluate(array, index));
      updated = accumulators_[i]->Add(updated, next);
    }
    return updated;
  });
}

Values Accumulators::Merge(const Values& a, const Values& b) const {
  return Join([&](size_t i, auto own) { return accumulators_[i]->Merge(own(a), own(b)); });
}

Values Accumulators::MergeLanes(Values state, int lanes) const {
  KernelBuilder& b = elements_.builder();
  for (int half = lanes / 2; half > 0; half /= 2) {
    Values upper = state;
    for (size_t i = 0; i < state.size(); ++i) {
      if (state[i].lanes == 1) continue;
      upper[i] = b.Lanes(state[i], half, half);
      state[i] = b.Lanes(state[i], 0, half);
    }
    state = Merge(state, upper);
  }
  return state;
}

bool Accumulators::commute() const {
  return std::ranges::all_of(accumulators_, &Accumulator::commutes);
}

void Accumulators::Finish(const Values& state) const {
  Join([&](size_t i, auto own) {
    Values results = accumulators_[i]->Finish(own(state));
    for (const Instruction* op : folds_[i]) {
      elements_.ProvideResult(
          op, elements_.builder().Convert(results[op->component.value_or(0)], op->type()));
    }
    return results;
  });
}

}  // namespace fusor

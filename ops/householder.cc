#include "ops/householder.h"

#include "ops/matrices.h"

namespace fusor {
namespace {

using enum Opcode;

// The v of a packed column.
Term VectorOf(Term column, Term j) {
  const Term offset = Positions(column, kRow) - Spread(j, column, {});
  return Where(offset > 0, column, Where(offset.Equals(0), 1, column.Like(0)));
}

Term Reflect(Term matrices, Term v, Term tau) {
  const Term vs = Spread(v, matrices, {kBatch, kRow});
  const Term products = Fold(kAdd, vs.Conjugate() * matrices, {kRow});
  return matrices -
         vs * Spread(products * Spread(tau, products, {kBatch}), matrices, {kBatch, kColumn});
}

// The one that leaves only zeros below row j of a column.
Reflections ReflectionOf(Term column, Term j) {
  const Term offset = Positions(column, kRow) - Spread(j, column, {});
  const auto each = [&](Term x) { return Spread(x, column, {kBatch}); };
  const Term lower = Where(offset < 0, 0, column);
  const Term scale = ScaleOf(lower, {kRow});
  const Term x = Scaled(lower, kDivide, each(scale));
  const Term head = Line(x, kRow, j);
  const Term tail = Fold(kAdd, Where(offset > 0, SquaredSize(x), 0), {kRow});
  const Term length = (SquaredSize(head) + tail).Sqrt();
  const Term pivot = Where(head.Real().HasSignBit(), length, -length);
  const Term is_needless = tail.Equals(0) & head.Imag().Equals(0);
  const Term gap = pivot.To(x.type()) - head;
  const Term packed = Where(offset > 0, -x / each(gap), each(pivot * scale).To(x.type()));
  return {Where((offset < 0) | each(is_needless), column, packed),
          Where(is_needless, 0, Scaled(gap, kDivide, pivot))};
}

}  // namespace

Reflections Triangularize(Term matrices) {
  Builder& b = *matrices.b;
  const int64_t count = std::min(SizeOf(matrices, kRow), SizeOf(matrices, kColumn));
  Instruction* taus = b.Splat({matrices.type(), {SizeOf(matrices, kBatch), count}}, 0);
  if (taus->shape.count() == 0) return {matrices, {&b, taus}};
  const Arrays end = b.Repeat(
      count, {matrices.array, taus},
      [](Builder& step, Instruction* counter, const Arrays& state) -> Arrays {
        const Term a = {&step, state[0]};
        const Term j = {&step, counter};
        const auto [column, tau] = ReflectionOf(Line(a, kColumn, j), j);
        const Term offset = Positions(a, kColumn) - Spread(j, a, {});
        const Term kept = Where(offset < 0, a, Spread(column, a, {kBatch, kRow}));
        return {Where(offset > 0, Reflect(a, VectorOf(column, j), tau.Conjugate()), kept).array,
                step.Put(state[1], 1, counter, tau.array)};
      });
  return {{&b, end[0]}, {&b, end[1]}};
}

Term MultiplyOut(const Reflections& reflections, int64_t columns) {
  const auto& [packed, taus] = reflections;
  const Term identity = Identity(packed, SizeOf(packed, kRow), columns);
  if (taus.array->shape.count() == 0) return identity;
  const int64_t count = SizeOf(taus, 1);
  return packed.With(packed.b->Repeat(
      count, {identity.array, packed.array, taus.array},
      [&](Builder& step, Instruction* counter, Arrays state) {
        const Term j = -Term{&step, counter} + (count - 1);
        const Term v = VectorOf(Line(j.With(state[1]), kColumn, j), j);
        state[0] = Reflect(j.With(state[0]), v, Line(j.With(state[2]), 1, j)).array;
        return state;
      })[0]);
}

}  // namespace fusor

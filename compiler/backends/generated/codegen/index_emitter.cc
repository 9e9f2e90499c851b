#include "compiler/backends/generated/codegen/index_emitter.h"

#include "support/arithmetic.h"

namespace fusor {
namespace {

Type TypeFor(Range range) {
  return range.min >= INT32_MIN && range.max <= INT32_MAX ? Type::kS32 : Type::kS64;
}

}  // namespace

IndexExpr IndexEmitter::Bind(Value value, Range range) {
  IndexExpr variable = pool_.New(range);
  variables_[pool_.last_id()] = {b_.Convert(value, TypeFor(range)), b_.depth()};
  return variable;
}

int IndexEmitter::DepthOf(absl::Span<const IndexExpr> exprs) const {
  int depth = 0;
  for (const IndexExpr& expr : exprs) {
    expr.ForEachAtom([&](const IndexExpr::Atom& atom) {
      if (atom.variable > VariablePool::kLane)
        depth = std::max(depth, variables_.at(atom.variable).depth);
    });
  }
  return depth;
}

Value IndexEmitter::Emit(const IndexExpr& expr) {
  return Cached(values_, expr, {&expr, 1}, [&] { return EmitSum(expr); });
}

// Partial sums may wrap; the total is in range, so it comes out right.
Value IndexEmitter::EmitSum(const IndexExpr& expr) {
  const Type type = TypeFor(expr.range());
  if (expr.is_constant()) return b_.Integer(type, expr.constant());
  if (expr.constant() != 0) {
    return b_.Add(b_.Convert(Emit(expr - expr.constant()), type),
                  b_.Integer(type, expr.constant()));
  }
  if (expr.terms().size() == 1 && expr.terms()[0].factor == 1)
    return EmitAtom(*expr.terms()[0].atom);

  // The innermost term is added last, so that the rest is hoisted.
  const auto as_expr = [](const IndexExpr::Term& term) { return IndexExpr::OfAtom(term.atom); };
  const IndexExpr::Term& last = *std::ranges::max_element(
      expr.terms(), {}, [&](const IndexExpr::Term& term) { return DepthOf({as_expr(term)}); });
  const Value product =
      b_.Mul(b_.Convert(Emit(as_expr(last)), type), b_.Integer(type, last.factor));
  const IndexExpr rest = expr - as_expr(last) * last.factor;
  return rest.is_constant() ? product : b_.Add(b_.Convert(Emit(rest), type), product);
}

Value IndexEmitter::EmitAtom(const IndexExpr::Atom& atom) {
  if (atom.variable == VariablePool::kLane) {
    Values lanes;
    for (int lane = 0; lane < lanes_; ++lane) lanes.push_back(b_.Integer(Type::kS32, lane));
    return b_.Concatenate(lanes);
  }
  if (atom.is_variable()) return variables_.at(atom.variable).value;
  // Shifted to be non-negative, the division rounds down and is a multiply and a shift.
  const int64_t shift = std::min<int64_t>(atom.range.min, 0);
  const Value numerator = Emit(atom.numerator - shift * atom.divisor);
  const Type bits =
      numerator.type == Type::kS32 && atom.divisor <= INT32_MAX ? Type::kU32 : Type::kU64;
  const Value quotient =
      b_.Binary(Opcode::kDivide, b_.Convert(numerator, bits), b_.Integer(bits, atom.divisor));
  const Type type = TypeFor(atom.range);
  return shift == 0 ? b_.Convert(quotient, type)
                    : b_.Add(b_.Convert(quotient, type), b_.Integer(type, shift));
}

Condition IndexEmitter::Emit(const Guard& guard) {
  if (guard.never()) return b_.Integer(Type::kPred, 0);
  Condition all;
  for (const IndexExpr& expr : guard.conditions()) {
    // Comparing the terms with the constant lets neighbouring elements share the terms.
    const int sign = expr.terms()[0].factor < 0 ? -1 : 1;
    const Value terms = Emit((expr - expr.constant()) * sign);
    const Value holds = b_.Compare(sign > 0 ? Direction::kGe : Direction::kLe, terms,
                                   b_.Integer(terms.type, -sign * expr.constant()));
    all = all ? b_.And(*all, holds) : holds;
  }
  return all;
}

// The constant stays apart, to become the instruction's immediate offset.
Pointer IndexEmitter::Address(Pointer base, Type type, const IndexExpr& offset) {
  const Pointer moved =
      offset.is_constant() ? base : b_.Offset(base, type, Emit(offset - offset.constant()));
  return offset.constant() == 0 ? moved
                                : b_.Offset(moved, type, b_.Integer(Type::kS64, offset.constant()));
}

Values IndexEmitter::For(int64_t count, const Values& state,
                         absl::FunctionRef<Values(const IndexExpr&, Values)> body) {
  if (count <= 1) return count == 1 ? body(0, state) : state;
  return b_.Loop(count, state, [&](Value counter, Values carried) {
    return body(Bind(counter, {0, count - 1}), std::move(carried));
  });
}

}  // namespace fusor

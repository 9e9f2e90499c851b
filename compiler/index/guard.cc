#include "compiler/index/guard.h"

#include <algorithm>
#include <numeric>

namespace fusor {
namespace {

// An expression with smaller terms that is negative exactly when `expr` is. All the elements of
// one vector usually reduce to the same one: 8 * t + lane - 24 becomes t - 3.
IndexExpr Reduce(const IndexExpr& expr) {
  std::vector<int64_t> factors;
  for (const IndexExpr::Term& term : expr.terms()) factors.push_back(std::abs(term.factor));
  std::ranges::sort(factors, std::greater());
  int64_t common = 0;
  for (const int64_t factor : factors) {
    common = std::gcd(common, factor);
    if (common == 1) break;
    if (const std::optional<IndexExpr> quotient = expr.DivideTermwise(common))
      return Reduce(*quotient);
  }
  if (factors.size() != 1 || expr.terms()[0].atom->is_variable()) return expr;
  const auto& [division, sign] = expr.terms()[0];
  return Reduce(division->numerator * sign + expr.constant() * division->divisor +
                (sign < 0 ? division->divisor - 1 : 0));
}

}  // namespace

void Guard::RequireNonNegative(const IndexExpr& expr) {
  if (expr.range().min < 0) Add(expr);
}

void Guard::RequireBelow(const IndexExpr& expr, int64_t limit) {
  const Range range = expr.range();
  if (range.min < 0) Add(expr);
  if (range.max >= limit) Add(limit - 1 - expr);
}

void Guard::Add(const IndexExpr& condition) {
  if (never()) return;
  IndexExpr expr = Reduce(condition);
  const Range range = expr.range();
  if (range.max < 0) {
    conditions_ = {-1};
  } else if (range.min < 0 && std::ranges::count(conditions_, expr) == 0) {
    conditions_.push_back(std::move(expr));
  }
}

void Guard::Require(const Guard& other) {
  for (const IndexExpr& condition : other.conditions_) RequireNonNegative(condition);
}

Guard Guard::AtLane(int lane) const {
  Guard guard;
  for (const IndexExpr& condition : conditions_)
    guard.RequireNonNegative(condition.Substitute(VariablePool::kLane, lane));
  return guard;
}

bool Guard::Uses(int variable) const {
  return std::ranges::any_of(conditions_,
                             [&](const IndexExpr& expr) { return expr.Uses(variable); });
}

}  // namespace fusor

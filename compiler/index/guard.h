#pragma once

#include <vector>

#include "compiler/index/index_expr.h"

namespace fusor {

// A condition on indices: every one of some expressions is at least 0. What ranges already prove
// is dropped, so most guards are empty.
class Guard {
 public:
  void RequireNonNegative(const IndexExpr& expr);
  void RequireBelow(const IndexExpr& expr, int64_t limit);
  void RequireMultiple(const IndexExpr& expr, int64_t divisor) {
    if (divisor > 1) RequireNonNegative(expr % divisor * -1);
  }
  void Require(const Guard& other);

  bool always() const { return conditions_.empty(); }
  bool never() const { return !always() && conditions_[0].is_constant(); }
  const std::vector<IndexExpr>& conditions() const { return conditions_; }
  bool Uses(int variable) const;
  Guard AtLane(int lane) const;

  bool operator==(const Guard&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const Guard& guard) {
    return H::combine(std::move(hash), guard.conditions_);
  }

 private:
  // For what may be negative.
  void Add(const IndexExpr& condition);

  std::vector<IndexExpr> conditions_;
};

}  // namespace fusor

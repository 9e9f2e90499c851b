// The index algebra: integer expressions that stay simplified, with ranges.
//
// An expression is a constant plus multiples of atoms, and an atom is a variable or a floor
// division by a constant. There is no remainder: x % 12 is kept as x - 12 * (x / 12). So splitting
// an index and joining it again cancels term by term, with no rule for it:
//
//   (x / 12) * 12 + x % 12   is   x
//   (8 * t + lane) / 8       is   t        when lane is in [0, 7]
//
// Equal sums have one form, which is what lets the emitters find shared loads and adjacent
// addresses by comparing expressions. A tree of affine operations would have to be flattened for
// each such question.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"

namespace fusor {

// Both ends are included.
struct Range {
  int64_t min = 0;
  int64_t max = 0;
  bool operator==(const Range&) const = default;
};

class IndexExpr {
 public:
  struct Atom;
  struct Term {
    std::shared_ptr<const Atom> atom;
    int64_t factor;
  };

  IndexExpr(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  // A variable with a single value is that constant.
  static IndexExpr Variable(int id, Range range);
  static IndexExpr OfAtom(std::shared_ptr<const Atom> atom);

  const absl::InlinedVector<Term, 2>& terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  bool is_constant() const { return terms_.empty(); }

  Range range() const;
  // The greatest common divisor of the terms' factors; 0 if there are none.
  int64_t TermDivisor() const;
  bool Uses(int variable) const;
  void ForEachAtom(absl::FunctionRef<void(const Atom&)> visit) const;
  int64_t Evaluate(absl::FunctionRef<int64_t(int variable)> value_of) const;
  IndexExpr Substitute(int variable, const IndexExpr& value) const;

  friend IndexExpr operator+(IndexExpr sum, const IndexExpr& b);
  friend IndexExpr operator-(IndexExpr a, const IndexExpr& b) { return std::move(a) + b * -1; }
  friend IndexExpr operator*(IndexExpr a, int64_t factor);
  // Rounds down, and the remainder is never negative. The divisor is positive.
  friend IndexExpr operator/(const IndexExpr& a, int64_t divisor);
  friend IndexExpr operator%(const IndexExpr& a, int64_t divisor) {
    return a - a / divisor * divisor;
  }
  friend bool operator==(const IndexExpr& a, const IndexExpr& b);

  // The quotient, if it needs no new division because the terms that `divisor` does not divide
  // are too small to matter.
  std::optional<IndexExpr> DivideTermwise(int64_t divisor) const;

  std::string ToString() const;
  // The same in every run, so that term order, and with it the generated code, is too.
  uint64_t Fingerprint() const;

  template <typename H>
  friend H AbslHashValue(H hash, const IndexExpr& expr) {
    return H::combine(std::move(hash), expr.Fingerprint());
  }

 private:
  static IndexExpr NewAtom(Atom atom);
  // Returns (q, r) with *this == q * divisor + r, where no factor of r is a multiple of `divisor`.
  std::pair<IndexExpr, IndexExpr> Split(int64_t divisor) const;

  absl::InlinedVector<Term, 2> terms_;  // Sorted by fingerprint, with no zero factor.
  int64_t constant_ = 0;
};

struct IndexExpr::Atom {
  bool is_variable() const { return depth == 0; }

  int variable = -1;
  IndexExpr numerator;
  int64_t divisor = 1;
  Range range;
  // How many divisions are nested here.
  int depth = 0;
  uint64_t fingerprint = 0;
};

// Hands out variables. The first id is the lane: a position within a vector of adjacent elements.
class VariablePool {
 public:
  static constexpr int kLane = 0;
  static IndexExpr Lane(int lanes) { return IndexExpr::Variable(kLane, {0, lanes - 1}); }

  IndexExpr New(Range range) { return IndexExpr::Variable(++last_id_, range); }
  IndexExpr NewBelow(int64_t limit) { return New({0, limit - 1}); }
  int last_id() const { return last_id_; }

 private:
  int last_id_ = kLane;
};

}  // namespace fusor

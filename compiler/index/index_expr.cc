#include "compiler/index/index_expr.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using Atom = IndexExpr::Atom;

uint64_t Mix(uint64_t state, uint64_t value) {
  const unsigned __int128 product =
      static_cast<unsigned __int128>(state ^ 0x2545F4914F6CDD1D) * (2 * value + 0x9E3779B97F4A7C15);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// Factors grow with each reshape of a transpose. Fusion ends a kernel before they wrap, but looks
// at such expressions to find that out.
int64_t WrappingSum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
}
int64_t WrappingProduct(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
}

constexpr int64_t kRangeLimit = int64_t{1} << 61;

template <typename Wide>
int64_t Limited(Wide bound) {
  return static_cast<int64_t>(std::clamp<Wide>(bound, -kRangeLimit, kRangeLimit));
}

bool Same(const Atom& a, const Atom& b) {
  return &a == &b || (a.fingerprint == b.fingerprint && a.variable == b.variable &&
                      a.divisor == b.divisor && a.range == b.range && a.numerator == b.numerator);
}

// A sum of atoms with real factors, plus an interval. Replacing n / d by (n - r) / d with r in
// [0, d - 1] lets related atoms cancel, which is how x - 12 * (x / 12) comes out as [0, 11].
class Relaxation {
 public:
  explicit Relaxation(const IndexExpr& expr) { Add(expr, 1); }

  // Returns false when only variables are left.
  bool RelaxDeepestDivision() {
    const auto deepest =
        std::ranges::max_element(terms_, {}, [](const Term& t) { return t.atom->depth; });
    if (deepest == terms_.end() || deepest->atom->is_variable()) return false;
    const auto [atom, factor] = *deepest;
    terms_.erase(deepest);
    Add(atom->numerator, factor / atom->divisor);
    (factor > 0 ? min_ : max_) -= factor * (atom->divisor - 1) / atom->divisor;
    return true;
  }

  Range Bounds() const {
    long double min = min_;
    long double max = max_;
    for (const auto& [atom, factor] : terms_) {
      min += factor * (factor > 0 ? atom->range.min : atom->range.max);
      max += factor * (factor > 0 ? atom->range.max : atom->range.min);
    }
    // The slack is far above the rounding error, and can only widen the range.
    const long double slack = 0x1p-12L + 0x1p-58L * magnitude_;
    return {Limited(std::ceil(min - slack)), Limited(std::floor(max + slack))};
  }

 private:
  struct Term {
    const Atom* atom;
    long double factor;
  };

  void Add(const IndexExpr& expr, long double scale) {
    min_ += scale * expr.constant();
    max_ += scale * expr.constant();
    for (const IndexExpr::Term& added : expr.terms()) {
      auto found =
          std::ranges::find_if(terms_, [&](const Term& t) { return Same(*t.atom, *added.atom); });
      if (found == terms_.end()) found = terms_.insert(found, {added.atom.get(), 0});
      found->factor += scale * added.factor;
      magnitude_ +=
          std::abs(scale * added.factor) * std::max(-added.atom->range.min, added.atom->range.max);
    }
  }

  absl::InlinedVector<Term, 8> terms_;
  long double min_ = 0;
  long double max_ = 0;
  // Of all that has been added, before any of it cancels.
  long double magnitude_ = 0;
};

}  // namespace

IndexExpr IndexExpr::NewAtom(Atom atom) {
  if (atom.range.min == atom.range.max) return atom.range.min;
  atom.fingerprint =
      Mix(Mix(Mix(atom.variable, atom.range.max), atom.divisor), atom.numerator.Fingerprint());
  return OfAtom(std::make_shared<const Atom>(std::move(atom)));
}

IndexExpr IndexExpr::OfAtom(std::shared_ptr<const Atom> atom) {
  IndexExpr expr;
  expr.terms_.push_back({std::move(atom), 1});
  return expr;
}

IndexExpr IndexExpr::Variable(int id, Range range) {
  return NewAtom({.variable = id, .range = range});
}

Range IndexExpr::range() const {
  __int128 min = constant_;
  __int128 max = constant_;
  bool divides = false;
  for (const auto& [atom, factor] : terms_) {
    min += __int128{factor} * (factor > 0 ? atom->range.min : atom->range.max);
    max += __int128{factor} * (factor > 0 ? atom->range.max : atom->range.min);
    divides |= !atom->is_variable();
  }
  Range range = {Limited(min), Limited(max)};
  if (!divides || terms_.size() == 1) return range;
  for (Relaxation relaxation(*this); relaxation.RelaxDeepestDivision();) {
    const Range bounds = relaxation.Bounds();
    range = {std::max(range.min, bounds.min), std::min(range.max, bounds.max)};
  }
  return range;
}

int64_t IndexExpr::TermDivisor() const {
  int64_t divisor = 0;
  for (const Term& term : terms_) divisor = std::gcd(divisor, term.factor);
  return divisor;
}

bool IndexExpr::Uses(int variable) const {
  return std::ranges::any_of(terms_, [&](const Term& term) {
    return term.atom->variable == variable || term.atom->numerator.Uses(variable);
  });
}

void IndexExpr::ForEachAtom(absl::FunctionRef<void(const Atom&)> visit) const {
  for (const Term& term : terms_) {
    visit(*term.atom);
    term.atom->numerator.ForEachAtom(visit);
  }
}

int64_t IndexExpr::Evaluate(absl::FunctionRef<int64_t(int)> value_of) const {
  int64_t sum = constant_;
  for (const auto& [atom, factor] : terms_) {
    const int64_t value = atom->is_variable()
                              ? value_of(atom->variable)
                              : FloorDiv(atom->numerator.Evaluate(value_of), atom->divisor);
    sum = WrappingSum(sum, WrappingProduct(factor, value));  // The total is in range.
  }
  return sum;
}

IndexExpr IndexExpr::Substitute(int variable, const IndexExpr& value) const {
  IndexExpr kept = constant_;
  IndexExpr replaced;
  for (const Term& term : terms_) {
    const Atom& atom = *term.atom;
    if (atom.variable == variable) {
      replaced = replaced + value * term.factor;
    } else if (atom.numerator.Uses(variable)) {
      replaced = replaced + atom.numerator.Substitute(variable, value) / atom.divisor * term.factor;
    } else {
      kept.terms_.push_back(term);
    }
  }
  return kept + replaced;
}

IndexExpr operator+(IndexExpr sum, const IndexExpr& b) {
  sum.constant_ = WrappingSum(sum.constant_, b.constant_);
  for (const IndexExpr::Term& term : b.terms_) {
    auto* place =
        std::ranges::lower_bound(sum.terms_, term.atom->fingerprint, {},
                                 [](const IndexExpr::Term& t) { return t.atom->fingerprint; });
    if (place == sum.terms_.end() || !Same(*place->atom, *term.atom)) {
      sum.terms_.insert(place, term);
      continue;
    }
    place->factor = WrappingSum(place->factor, term.factor);
    if (place->factor == 0) sum.terms_.erase(place);
  }
  return sum;
}

IndexExpr operator*(IndexExpr a, int64_t factor) {
  if (factor == 0) return 0;
  a.constant_ = WrappingProduct(a.constant_, factor);
  for (IndexExpr::Term& term : a.terms_) term.factor = WrappingProduct(term.factor, factor);
  return a;
}

std::pair<IndexExpr, IndexExpr> IndexExpr::Split(int64_t divisor) const {
  IndexExpr quotient = FloorDiv(constant_, divisor);
  IndexExpr rest = FloorMod(constant_, divisor);
  for (const Term& term : terms_) {
    if (term.factor % divisor == 0) {
      quotient.terms_.push_back({term.atom, term.factor / divisor});
    } else {
      rest.terms_.push_back(term);
    }
  }
  return {quotient, rest};
}

std::optional<IndexExpr> IndexExpr::DivideTermwise(int64_t divisor) const {
  const auto [quotient, rest] = Split(divisor);
  const Range range = rest.range();
  if (FloorDiv(range.min, divisor) != FloorDiv(range.max, divisor)) return std::nullopt;
  return quotient + FloorDiv(range.min, divisor);
}

IndexExpr operator/(const IndexExpr& a, int64_t divisor) {
  if (divisor == 1) return a;
  const auto [quotient, rest] = a.Split(divisor);
  const Range range = rest.range();
  const Range result = {FloorDiv(range.min, divisor), FloorDiv(range.max, divisor)};
  if (result.min == result.max) return quotient + result.min;

  // (8 * t + lane) / 24 is t / 3.
  std::vector<int64_t> factors;
  for (const IndexExpr::Term& term : rest.terms_) factors.push_back(std::abs(term.factor));
  std::ranges::sort(factors, std::greater());
  int64_t common = divisor;
  for (const int64_t factor : factors) {
    common = std::gcd(common, factor);
    if (common == 1) break;
    if (const std::optional<IndexExpr> reduced = rest.DivideTermwise(common)) {
      return quotient + *reduced / (divisor / common);
    }
  }

  // (x / 3 + 1) / 4 is (x + 3) / 12.
  const auto& [first, first_factor] = rest.terms_[0];
  if (rest.terms_.size() == 1 && first_factor == 1 && !first->is_variable()) {
    return quotient +
           (first->numerator + rest.constant_ * first->divisor) / (first->divisor * divisor);
  }

  int depth = 0;
  for (const IndexExpr::Term& term : rest.terms_) depth = std::max(depth, term.atom->depth);
  return quotient +
         IndexExpr::NewAtom(
             {.numerator = rest, .divisor = divisor, .range = result, .depth = depth + 1});
}

bool operator==(const IndexExpr& a, const IndexExpr& b) {
  return a.constant_ == b.constant_ &&
         std::ranges::equal(a.terms_, b.terms_,
                            [](const IndexExpr::Term& x, const IndexExpr::Term& y) {
                              return x.factor == y.factor && Same(*x.atom, *y.atom);
                            });
}

uint64_t IndexExpr::Fingerprint() const {
  uint64_t fingerprint = Mix(0, constant_);
  for (const Term& term : terms_)
    fingerprint = Mix(Mix(fingerprint, term.atom->fingerprint), term.factor);
  return fingerprint;
}

std::string IndexExpr::ToString() const {
  std::string text;
  for (const auto& [atom, factor] : terms_) {
    absl::StrAppend(&text, text.empty() ? "" : " + ", factor == 1 ? "" : absl::StrCat(factor, "*"),
                    atom->is_variable()
                        ? absl::StrCat("v", atom->variable)
                        : absl::StrCat("((", atom->numerator.ToString(), ")/", atom->divisor, ")"));
  }
  if (text.empty() || constant_ != 0) absl::StrAppend(&text, text.empty() ? "" : " + ", constant_);
  return text;
}

}  // namespace fusor

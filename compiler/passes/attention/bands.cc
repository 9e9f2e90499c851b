#include "compiler/passes/attention/bands.h"

#include "ir/evaluator/evaluator.h"

namespace fusor {
namespace {

using enum Opcode;
using enum Direction;

// query * the query's position + key * the key's + offset
struct Affine {
  Affine Plus(const Affine& other, int64_t sign) const {
    return {query + sign * other.query, key + sign * other.key, offset + sign * other.offset};
  }

  int64_t query = 0;
  int64_t key = 0;
  int64_t offset = 0;
};

class BandReader {
 public:
  BandReader(int64_t query_axis, int64_t key_axis) : query_(query_axis), key_(key_axis) {}

  std::optional<Band> Read(const Labelled& x) {
    const Instruction& op = *x.array;
    if (--visits_left_ < 0) return std::nullopt;
    if (const std::optional<Labelled> before = x.BeforeMove()) return Read(*before);
    if (op.Is(kConstant)) return FromLiteral(x);
    if (const std::optional<Band> band = op.Is(kCompare) ? FromPositions(x) : std::nullopt)
      return band;
    return IsElementwise(op.opcode) ? FromOperands(x) : std::nullopt;
  }

 private:
  // With so few terms, each so small, no sum wraps around.
  static constexpr int kMaxVisits = 128;
  static constexpr int64_t kMaxTerm = INT32_MAX / (2 * kMaxVisits);

  std::optional<Affine> ReadPositions(const Labelled& x) {
    const Instruction& op = *x.array;
    if (--visits_left_ < 0 || (op.type() != Type::kS32 && op.type() != Type::kS64))
      return std::nullopt;
    if (const std::optional<Labelled> before = x.BeforeMove()) return ReadPositions(*before);
    if (op.Is(kConvert)) return ReadPositions({op.operand(0), x.axes});
    if (const std::optional<Scalar> number = AsSplat(op)) {
      const bool is_small = -kMaxTerm <= number->integer && number->integer <= kMaxTerm;
      return is_small ? std::optional(Affine{.offset = number->integer}) : std::nullopt;
    }
    if (op.Is(kIota) || op.Is(kConstant)) return FromRamp(x);
    return op.Is(kAdd) || op.Is(kSubtract) ? Combine(x, op.Is(kAdd) ? 1 : -1) : std::nullopt;
  }

  // An iota, or a constant that counts up as one does.
  std::optional<Affine> FromRamp(const Labelled& x) const {
    const auto* literal = std::get_if<Literal>(&x.array->attributes);
    const Dims along = literal != nullptr ? x.AxisSet() : Pick(x.axes, x.array->dimensions());
    if ((along != Dims{query_} && along != Dims{key_}) || x.Size(along[0]) > kMaxTerm)
      return std::nullopt;
    const int64_t first = literal != nullptr ? literal->Get(0).integer : 0;
    if (first < -kMaxTerm || first > kMaxTerm) return std::nullopt;
    for (int64_t i = 0; literal != nullptr && i < x.Size(along[0]); ++i) {
      if (literal->Get(i).integer != first + i) return std::nullopt;
    }
    return along[0] == query_ ? Affine{1, 0, first} : Affine{0, 1, first};
  }

  std::optional<Affine> Combine(const Labelled& x, int64_t sign) {
    const std::optional<Affine> left = ReadPositions({x.array->operand(0), x.axes});
    const std::optional<Affine> right = ReadPositions({x.array->operand(1), x.axes});
    return left && right ? std::optional(left->Plus(*right, sign)) : std::nullopt;
  }

  std::optional<Band> FromPositions(const Labelled& x) {
    const Direction direction = x.array->get<Comparison>().direction;
    const std::optional<Affine> difference = Combine(x, -1);
    if (!difference || direction == kEq || direction == kNe) return std::nullopt;
    // It holds where this is 0 or more.
    const Affine margin = Affine{.offset = direction == kGt || direction == kLt ? -1 : 0}.Plus(
        *difference, direction == kGt || direction == kGe ? 1 : -1);
    if (std::abs(margin.query) != 1 || margin.key != -margin.query) return std::nullopt;
    // The band is the side that has the main diagonal.
    const bool holds = margin.offset >= 0;
    const int64_t edge = margin.query > 0 ? -margin.offset : margin.offset + 1;
    Band band = {.inside = holds ? 1.0 : 0.0, .outside = holds ? 0.0 : 1.0};
    (edge > 0 ? band.high : band.low) = edge > 0 ? edge - 1 : edge;
    return band;
  }

  std::optional<Band> FromLiteral(const Labelled& x) const {
    const auto& literal = x.array->get<Literal>();
    if (x.array->shape.count() == 1) return Band{literal.GetNumber(0), literal.GetNumber(0)};
    if (x.AxisSet() != Sorted({query_, key_})) return std::nullopt;
    const int64_t queries = x.Size(query_);
    const int64_t keys = x.Size(key_);
    const bool is_by_query = WithoutUnits(x.axes)[0] == query_;
    const auto at = [&](int64_t query, int64_t key) {
      return literal.GetNumber(is_by_query ? query * keys + key : key * queries + query);
    };
    Band band = {at(0, 0), at(0, 1), 0};
    for (int64_t query = queries - 1; query > 0 && at(query, 0) != band.inside;)
      band.high = --query;
    for (int64_t i = 0; i < queries * keys; ++i) {
      const int64_t diagonal = i / keys - i % keys;
      const bool is_inside = band.low <= diagonal && diagonal <= band.high;
      if (at(i / keys, i % keys) != (is_inside ? band.inside : band.outside)) return std::nullopt;
    }
    return band;
  }

  std::optional<Band> FromOperands(const Labelled& x) {
    const Instruction& op = *x.array;
    Band result;
    Leaves operands;
    for (Instruction* operand : op.operands) {
      const std::optional<Band> band = Read({operand, operand->shape.rank() > 0 ? x.axes : Dims{}});
      if (!band) return std::nullopt;
      const bool is_other =
          !band->is_everywhere() && !result.is_everywhere() && !band->HasDiagonalsOf(result);
      if (is_other && !(op.Is(kAnd) && band->outside == 0 && operands[0].GetNumber(1) == 0))
        return std::nullopt;
      result.low = std::max(result.low, band->low);
      result.high = std::min(result.high, band->high);
      operands.push_back(Literal::OfNumbers({operand->type(), {2}}, {band->inside, band->outside}));
    }
    Instruction on_both = op;
    on_both.shape = {op.type(), {2}};
    const absl::StatusOr<Leaves> values = Evaluate(on_both, operands);
    if (!values.ok()) return std::nullopt;
    result.inside = values->front().GetNumber(0);
    result.outside = values->front().GetNumber(1);
    return result;
  }

  int64_t query_;
  int64_t key_;
  int visits_left_ = kMaxVisits;
};

}  // namespace

std::optional<Band> Band::Of(const Labelled& x, int64_t query_axis, int64_t key_axis) {
  return BandReader(query_axis, key_axis).Read(x);
}

}  // namespace fusor

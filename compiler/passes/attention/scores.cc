#include "compiler/passes/attention/scores.h"

#include <cmath>

#include "absl/algorithm/container.h"

namespace fusor {
namespace {

using enum Opcode;

// Shorter rows of scores cost little to store, and fill a library's tiles poorly.
constexpr int64_t kShortest = 128;
// Bounds the search through sums, which branches.
constexpr int kMaxSteps = 8;

bool IsBetweenFloats(const Instruction& convert) {
  return IsFloat(convert.type()) && IsFloat(convert.operand(0)->type());
}

// Returns the product that `x` is made from, and notes the steps on the way.
std::optional<Labelled> TraceToProduct(Labelled x, Scores& scores, int steps_left) {
  x = x.Origin(IsBetweenFloats);
  const Instruction& op = *x.array;
  if (op.Is(kDot)) return x;
  if (steps_left == 0 || !(op.Is(kMultiply) || op.Is(kDivide) || op.Is(kAdd) || op.Is(kSelect)))
    return std::nullopt;
  const int first = op.Is(kSelect) ? 1 : 0;
  for (int position = first; position < first + (op.Is(kDivide) ? 1 : 2); ++position) {
    Scores further = scores;
    if (op.Is(kMultiply) || op.Is(kDivide)) {
      const std::optional<Scalar> factor = AsSplat(*op.operand(1 - position));
      if (!factor || !std::isnormal(factor->real) || factor->real < 0) continue;
      further.scale *= op.Is(kDivide) ? 1 / factor->real : factor->real;
    } else {
      further.masks.push_back({x, position, scores.scale});
    }
    if (auto product = TraceToProduct({op.operand(position), x.axes}, further, steps_left - 1)) {
      scores = std::move(further);
      return product;
    }
  }
  return std::nullopt;
}

// The axis, if `highest` is the maximum of `x` along one, repeated.
std::optional<int64_t> AxisOfMaximum(Labelled highest, const Labelled& x) {
  for (;;) {
    highest = highest.Origin(IsBetweenFloats);
    if (!highest.array->Is(kBroadcast)) break;
    highest = *highest.BeforeMove();
  }
  const Instruction& fold = *highest.array;
  if (!fold.Is(kReduce) || AsBinaryOpcode(*fold.callees[0]) != kMaximum ||
      !IsSplatOf(fold.operand(1), -INFINITY))
    return std::nullopt;
  Dims missing;
  absl::c_set_difference(x.AxisSet(), highest.AxisSet(), std::back_inserter(missing));
  const Dims& dims = fold.operand(0)->dims();
  if (missing.size() != 1) return std::nullopt;
  Dims axes;
  for (int64_t d = 0, next = 0; d < std::ssize(dims); ++d) {
    const bool is_kept = !absl::c_linear_search(fold.dimensions(), d);
    axes.push_back(is_kept ? highest.axes[next++] : dims[d] == 1 ? kUnitAxis : missing[0]);
  }
  const bool is_of_x =
      Labelled{fold.operand(0), axes}.Origin(IsBetweenFloats) == x.Origin(IsBetweenFloats);
  return is_of_x ? std::optional(missing[0]) : std::nullopt;
}

// Whether such a score has no weight beside any that a model would have.
bool IsHiding(double fill, const Scores::Mask& mask) {
  constexpr double kFarBelow = -1e8;
  constexpr double kLowestHalf = -65504;
  return fill * mask.later_scale <=
         (mask.step.array->type() == Type::kF16 ? kLowestHalf : kFarBelow);
}

// The scores that the mask leaves as they are, if it hides the others.
std::optional<Band> ShownBy(const Scores::Mask& mask, const Scores& scores) {
  const Instruction& op = *mask.step.array;
  const auto band_of = [&](int i) { return scores.BandOf({op.operand(i), mask.step.axes}); };
  if (op.Is(kAdd)) {
    const std::optional<Band> bias = band_of(1 - mask.position);
    if (!bias || bias->inside != 0) return std::nullopt;
    return bias->is_everywhere() || IsHiding(bias->outside, mask) ? bias : std::nullopt;
  }
  const std::optional<Band> choice = op.operand(0)->shape.rank() > 0 ? band_of(0) : std::nullopt;
  const std::optional<Scalar> fill = AsSplat(*op.operand(3 - mask.position));
  if (!choice || !fill || (choice->inside != 0) != (mask.position == 1)) return std::nullopt;
  if (choice->inside == choice->outside) return Band{};
  return IsHiding(fill->real, mask) ? choice : std::nullopt;
}

}  // namespace

bool IsWidening(const Instruction& convert) {
  return IsBetweenFloats(convert) &&
         ByteWidth(convert.type()) > ByteWidth(convert.operand(0)->type());
}

std::optional<Scores> Scores::Of(Instruction* exponential) {
  if (!exponential->Is(kExp) || exponential->shape.count() == 0) return std::nullopt;
  Scores scores = {.terms = {exponential}};
  for (int d = 0; d < exponential->shape.rank(); ++d)
    scores.terms.axes.push_back(exponential->dims()[d] == 1 ? kUnitAxis : d);
  const Labelled shifted =
      Labelled{exponential->operand(0), scores.terms.axes}.Origin(IsBetweenFloats);
  if (!shifted.array->Is(kSubtract)) return std::nullopt;
  const Labelled x = {shifted.array->operand(0), shifted.axes};
  const std::optional<int64_t> key = AxisOfMaximum({shifted.array->operand(1), x.axes}, x);
  const std::optional<Labelled> product = key ? TraceToProduct(x, scores, kMaxSteps) : std::nullopt;
  const auto factors = product ? product->Factors() : std::nullopt;
  if (!factors) return std::nullopt;

  const int keyed = absl::c_linear_search((*factors)[0].axes, *key) ? 0 : 1;
  scores.key_axis = *key;
  scores.q = (*factors)[1 - keyed].Origin(IsWidening);
  scores.k = (*factors)[keyed].Origin(IsWidening);
  for (const int64_t axis : WithoutUnits(scores.q.axes)) {
    if (axis == kDepthAxis) continue;
    (absl::c_linear_search(scores.k.axes, axis) ? scores.batch_axes : scores.query_axes)
        .push_back(axis);
  }
  const auto size = [&](int64_t axis) { return scores.terms.Size(axis); };
  std::ranges::stable_sort(scores.query_axes, {}, size);
  const bool is_attention =
      scores.k.AxisSet() == Sorted(Joined(scores.batch_axes, {*key, kDepthAxis})) &&
      IsNarrowFloat(scores.q.array->type()) && scores.q.array->type() == scores.k.array->type() &&
      std::isnormal(static_cast<float>(scores.scale)) && !scores.query_axes.empty() &&
      std::min(size(scores.query_axes.back()), size(*key)) >= kShortest;
  return is_attention ? std::optional(scores) : std::nullopt;
}

bool Scores::ResolveMasks() {
  for (const Mask& mask : masks) {
    const std::optional<Band> shown = ShownBy(mask, *this);
    if (!shown) return false;
    visible.low = std::max(visible.low, shown->low);
    visible.high = std::min(visible.high, shown->high);
  }
  // Every query must see a key, or the formula would give it the mean of all the values.
  const bool is_windowed = visible.high < INT64_MAX;
  return visible.is_everywhere() ||
         (visible.low == 0 &&
          (!is_windowed || terms.Size(query_axes.back()) <= terms.Size(key_axis)));
}

}  // namespace fusor

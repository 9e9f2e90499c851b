#include "compiler/backends/generated/plan/loop_plan.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "compiler/backends/generated/plan/trace.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// Traces the fusion with one flat index. The divisors that survive simplification are the places
// where its indexing really has a seam; splitting there leaves it free of divisions.
Dims NaturalAxes(const FusionView& view) {
  const int64_t count = view.outputs[0]->shape.count();
  VariablePool variables;
  const IndexExpr flat = variables.NewBelow(count);
  Trace trace(view, variables, 1);
  for (const Instruction* output : view.outputs)
    trace.Visit(output, Delinearize(flat, output->dims()));

  std::set<int64_t> seams = {count};
  const auto collect = [&](const IndexExpr::Atom& atom) {
    if (!atom.is_variable() && atom.numerator == flat) seams.insert(atom.divisor);
  };
  for (const Trace::Read& load : trace.loads()) {
    Linearize(load.index, load.source->dims()).ForEachAtom(collect);
  }
  for (const IndexExpr& condition : trace.conditions()) condition.ForEachAtom(collect);

  Dims axes;
  int64_t covered = 1;
  for (const int64_t seam : seams) {
    if (count % seam != 0 || seam % covered != 0) continue;
    axes.insert(axes.begin(), seam / covered);
    covered = seam;
  }
  return axes;
}

}  // namespace

absl::StatusOr<LoopDomain> LoopDomain::Of(const FusionView& view) {
  const auto count_of = [](const Instruction* op) { return op->shape.count(); };
  const auto [smallest, largest] = std::ranges::minmax(view.outputs, {}, count_of);
  LoopDomain domain;
  if (count_of(smallest) == count_of(largest)) {
    const Dims axes = NaturalAxes(view);
    domain.outputs.assign(view.outputs.size(), {axes, Dims(axes.size(), 1)});
    return domain;
  }
  constexpr int64_t kMaxScale = 27;  // A 3-D pool of stride 3.
  for (const Instruction* output : view.outputs) {
    if (output->shape.rank() != smallest->shape.rank()) {
      return InvalidArgument(output->shape, " and ", smallest->shape, " have no axes in common");
    }
    Dims scale;
    for (int d = 0; d < output->shape.rank(); ++d) {
      const int64_t base = smallest->dims()[d];
      scale.push_back(std::max<int64_t>((output->dims()[d] + base / 2) / base, 1));
    }
    if (Product(scale) > kMaxScale) {
      return InvalidArgument(output->shape, " is too much larger than ", smallest->shape);
    }
    domain.outputs.push_back({output->dims(), scale});
  }
  return domain;
}

Dims LoopPlan::TileCounts(const LoopDomain& domain) const {
  Dims counts(domain.axes());
  for (const auto& [extents, scale] : domain.outputs) {
    for (int axis = 0; axis < domain.axes(); ++axis) {
      counts[axis] = std::max(counts[axis], CeilDiv(extents[axis], tile[axis] * scale[axis]));
    }
  }
  return counts;
}

std::vector<LoopPlan::Digit> LoopPlan::Digits(const LoopDomain& domain) const {
  Dims left = TileCounts(domain);
  std::vector<Digit> digits;
  const auto take = [&](int axis, int64_t count) {
    count = std::min(count, left[axis]);
    if (count > 1) digits.push_back({axis, count});
    left[axis] = CeilDiv(left[axis], count);
  };
  for (const Digit& digit : patch) take(digit.axis, digit.count);
  for (const Digit& digit : patch) take(digit.axis, left[digit.axis]);
  for (int axis = domain.axes(); axis-- > 0;) take(axis, left[axis]);
  return digits;
}

int64_t LoopPlan::TileNumbers(const LoopDomain& domain) const {
  int64_t numbers = 1;
  for (const Digit& digit : Digits(domain)) numbers *= digit.count;
  return numbers;
}

int64_t LoopPlan::Blocks(const LoopDomain& domain) const {
  return CeilDiv(TileNumbers(domain), int64_t{threads} * repeat);
}

Index LoopPlan::Coordinates(const LoopDomain& domain, const IndexExpr& number) const {
  Index coordinates(domain.axes());
  Dims weights(domain.axes(), 1);
  IndexExpr rest = number;
  for (const auto [axis, count] : Digits(domain)) {
    coordinates[axis] = coordinates[axis] + rest % count * weights[axis];
    weights[axis] *= count;
    rest = rest / count;
  }
  return coordinates;
}

std::vector<LoopPlan::Element> LoopPlan::Elements(const LoopDomain::Output& output,
                                                  const Shape& shape,
                                                  const Index& coordinates) const {
  Dims size;
  for (size_t axis = 0; axis < tile.size(); ++axis) size.push_back(tile[axis] * output.scale[axis]);
  Dims vectors = size;
  vectors.back() /= lanes;
  std::vector<Element> elements;
  ForEachPoint(vectors, [&](absl::Span<const int64_t> offset) {
    Index index;
    for (size_t axis = 0; axis < tile.size(); ++axis) {
      const bool is_last = axis + 1 == tile.size();
      index.push_back(coordinates[axis] * size[axis] +
                      (is_last ? VariablePool::Lane(lanes) + offset[axis] * lanes : offset[axis]));
    }
    const Guard guard = InBounds(index, output.extents);
    if (!guard.never()) elements.push_back({Reshape(index, output.extents, shape.dims()), guard});
  });
  return elements;
}

bool LoopPlan::TilesAreRuns(const LoopDomain& domain) const {
  const Dims& extents = domain.outputs[0].extents;
  int partial = domain.axes() - 1;
  while (partial > 0 && tile[partial] == extents[partial]) --partial;
  return patch.empty() && extents[partial] % tile[partial] == 0 &&
         Product(absl::MakeSpan(tile).first(partial)) == 1 &&
         absl::c_all_of(domain.outputs,
                        [&](const LoopDomain::Output& other) { return other.extents == extents; });
}

std::string LoopPlan::ToString() const {
  std::string text =
      absl::StrCat("loop tile=", absl::StrJoin(tile, "x"), " lanes=", lanes, " threads=", threads,
                   " repeat=", repeat, stages_stores ? " staged" : "");
  for (const Digit& digit : patch) {
    absl::StrAppend(&text, &digit == patch.data() ? " patch=" : ",", digit.count, "@", digit.axis);
  }
  return text;
}

}  // namespace fusor

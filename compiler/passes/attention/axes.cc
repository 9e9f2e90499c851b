#include "compiler/passes/attention/axes.h"

#include "absl/algorithm/container.h"

namespace fusor {
namespace {

using enum Opcode;

Dims LongDims(Dims dims) {
  std::erase(dims, 1);
  return dims;
}

std::optional<Dims> Reshaped(const Dims& from, const Dims& axes, const Dims& to) {
  if (LongDims(from) != LongDims(to)) return std::nullopt;
  const Dims kept = WithoutUnits(axes);
  Dims reshaped;
  for (size_t next = 0; const int64_t size : to)
    reshaped.push_back(size == 1 ? kUnitAxis : kept[next++]);
  return reshaped;
}

}  // namespace

std::optional<Labelled> Labelled::BeforeMove() const {
  std::optional<Dims> before;
  if (array->Is(kTranspose)) before = Pick(axes, InverseOrder(array->dimensions()));
  if (array->Is(kBroadcast)) before = Pick(axes, array->dimensions());
  if (array->Is(kReshape)) before = Reshaped(array->dims(), axes, array->operand(0)->dims());
  return before ? std::optional(Labelled{array->operand(0), *before}) : std::nullopt;
}

Labelled Labelled::Origin(absl::FunctionRef<bool(const Instruction&)> looks_through) const {
  for (Labelled x = *this;;) {
    const std::optional<Labelled> before = x.BeforeMove();
    if (before && before->AxisSet() == x.AxisSet()) {
      x = *before;
    } else if (x.array->Is(kConvert) && looks_through(*x.array)) {
      x.array = x.array->operand(0);
    } else {
      return x;
    }
  }
}

std::optional<std::array<Labelled, 2>> Labelled::Factors() const {
  if (!array->Is(kDot)) return std::nullopt;
  const auto& dot = array->get<Dot>();
  std::array<Labelled, 2> factors;
  size_t next = dot.batch[0].size();
  for (const int side : {0, 1}) {
    Instruction* operand = array->operand(side);
    if (LongDims(Pick(operand->dims(), dot.contracting[side])).size() != 1) return std::nullopt;
    Dims own(operand->shape.rank());
    for (size_t i = 0; i < dot.batch[side].size(); ++i) own[dot.batch[side][i]] = axes[i];
    for (const int64_t d : dot.contracting[side])
      own[d] = operand->dims()[d] == 1 ? kUnitAxis : kDepthAxis;
    const Dims paired = Joined(dot.batch[side], dot.contracting[side]);
    for (const int64_t d : OtherDimensions(operand->shape.rank(), paired)) own[d] = axes[next++];
    factors[side] = {operand, own};
  }
  return factors;
}

int64_t Labelled::Size(int64_t axis) const {
  return array->dims()[absl::c_find(axes, axis) - axes.begin()];
}

Dims Labelled::AxisSet() const { return Sorted(WithoutUnits(axes)); }

std::optional<Dims> AxesAfterMove(const Instruction& move, const Dims& axes) {
  if (move.Is(kTranspose)) return Pick(axes, move.dimensions());
  return move.Is(kReshape) ? Reshaped(move.operand(0)->dims(), axes, move.dims()) : std::nullopt;
}

Instruction* Arranged(Builder& b, const Labelled& x, const Dims& order) {
  const Dims present = WithoutUnits(x.axes);
  Dims dimensions;
  for (const int64_t axis : order)
    dimensions.push_back(absl::c_find(present, axis) - present.begin());
  return b.Transpose(b.Reshape(x.array, LongDims(x.array->dims())), dimensions);
}

Dims WithoutUnits(Dims axes) {
  std::erase(axes, kUnitAxis);
  return axes;
}

Dims Sorted(Dims axes) {
  absl::c_sort(axes);
  return axes;
}

}  // namespace fusor

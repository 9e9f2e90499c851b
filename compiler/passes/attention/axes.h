// Follows an attention's axes through the transposes and reshapes that frameworks put around it.
#pragma once

#include <array>
#include <optional>

#include "ir/builder.h"

namespace fusor {

// An axis is a number. These two are beside those of the scores.
inline constexpr int64_t kUnitAxis = -1;
inline constexpr int64_t kDepthAxis = kMaxRank;

// An array, with the axis of each dimension. Those of size 1 have kUnitAxis.
struct Labelled {
  bool operator==(const Labelled&) const = default;

  // The operand of a transpose, a broadcast, or a reshape that only adds and drops units.
  std::optional<Labelled> BeforeMove() const;
  // The same further back, and from before any conversion that `looks_through` accepts.
  Labelled Origin(absl::FunctionRef<bool(const Instruction&)> looks_through) const;
  // The operands of a dot that sums over one dimension, the depth.
  std::optional<std::array<Labelled, 2>> Factors() const;

  // The size along an axis.
  int64_t Size(int64_t axis) const;
  // Its axes in ascending order, without the units.
  Dims AxisSet() const;

  Instruction* array = nullptr;
  Dims axes;
};

// The axes of a transpose or such a reshape, from those of its operand.
std::optional<Dims> AxesAfterMove(const Instruction& move, const Dims& axes);

// `x` with its axes in this order, and no units.
Instruction* Arranged(Builder& b, const Labelled& x, const Dims& order);

Dims WithoutUnits(Dims axes);
Dims Sorted(Dims axes);

}  // namespace fusor

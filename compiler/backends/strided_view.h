#pragma once

#include "ir/builder.h"

namespace fusor {

// An array seen in the memory of an earlier one, so that a library can read it with no copy.
struct StridedView {
  using Filter = absl::FunctionRef<bool(const StridedView&)>;

  // Looks through the transposes, reshapes, slices and broadcasts that made it, if that leaves a
  // view that `fits`. Otherwise the array is its own base.
  static StridedView Of(Instruction* array, Filter fits);
  static StridedView Whole(Instruction* array);

  // The same view of another array with the base's shape.
  Instruction* Apply(Builder& b, Instruction* other) const;

  Instruction* base;
  // From the base onwards.
  Arrays moves;
  Dims dims;
  // These count elements. The stride of a dimension of size 1 means nothing.
  Dims strides;
  int64_t offset = 0;
};

}  // namespace fusor

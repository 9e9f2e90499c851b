// Windows as libraries take them: with the same padding at both ends.

#pragma once

#include "ir/module.h"
#include "support/arithmetic.h"

namespace fusor {

// Whether `dim.low` at both ends of `length` elements is padding that a library takes, and gives
// `count` windows.
inline bool PadsEvenly(const WindowDim& dim, int64_t length, int64_t count) {
  return dim.base_dilation == 1 && 0 <= dim.low && dim.low < dim.span() &&
         FloorDiv(length + 2 * dim.low - dim.span(), dim.stride) + 1 == count;
}

// The window of the forward pass, given the one by which its gradient runs over dy spread out.
inline WindowDim ForwardOf(const WindowDim& back) {
  const int64_t padding = back.span() - 1 - back.low;
  return {back.size, back.base_dilation, padding, padding, back.dilation};
}

}  // namespace fusor

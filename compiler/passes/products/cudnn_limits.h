// What the rewriters for cuDNN share.

#pragma once

#include "absl/strings/str_cat.h"
#include "ir/module.h"
#include "support/arithmetic.h"

namespace fusor {

// Returns whether there is a reason not to use cuDNN, and notes it for the dumps.
inline bool DeclinesCudnn(Module& module, const Instruction& op, std::string_view reason) {
  if (!reason.empty()) module.Note(op, absl::StrCat("not cuDNN: ", reason));
  return !reason.empty();
}

// Whether `dim.low` at both ends of `length` elements is padding that cuDNN takes, and gives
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

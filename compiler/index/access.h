// Which elements of its operands an instruction reads for one element of its result. Fusion, the
// planners and the emitters all ask here.
#pragma once

#include <vector>

#include "compiler/index/index.h"
#include "ir/module.h"

namespace fusor {

struct Access {
  const Instruction* operand;
  Index index;
  // When the element is used. Elsewhere it may be anything.
  Guard guard;
};

// For an elementwise instruction, one access to each operand, or only to one that is the result.
// For data movement, the choices in order: the first whose guard holds is the result.
std::vector<Access> OperandAccesses(const Instruction& op, const Index& index);

// Where a gather or dynamic-slice reads operand 0: at `base`, plus starts that other operands give.
struct Lookup {
  struct Start {
    Access access;
    int64_t dimension;
    // The start is clamped to [0, last].
    int64_t last;
  };

  Index base;
  std::vector<Start> starts;
};
Lookup LookupAt(const Instruction& op, const Index& index);

// One step of a window instruction's fold.
struct Tap {
  // Of the arrays that the instruction folds.
  Index index;
  Guard guard;
  // The tap's row-major number within its window.
  IndexExpr number;
};

// A window instruction folds a box of steps of this size. For window-scatter they are the windows
// that may cover an element; otherwise the taps of one window.
Dims FoldExtents(const Instruction& op);
// How many leading dimensions of that box are loops. The rest are unrolled.
int LoopedFoldDimensions(const Instruction& op);
Tap TapAt(const Instruction& op, const Index& index, const Index& step);

// No range of a segment-reduce is longer.
inline constexpr int64_t kSegmentChunk = 32;

// The rows that one trip of the loop of a segment-reduce or of scatter-runs takes, so that their
// loads are in flight together.
int RowsInFlight(const Instruction& op);

// Whether each lane has a place or a range of its own, so that they must be computed one by one.
bool ScattersLanes(const Instruction& op, const Index& index);

// The element at `position` among those that a reduction folds into the result at offset `result`.
Index FoldedElement(const Dims& dims, const Dims& reduced, const IndexExpr& result,
                    const IndexExpr& position);
// The operands that a window or reduction folds; those after them are initial values.
absl::Span<Instruction* const> FoldedOperands(const Instruction& op);

// Every access of a non-reducing instruction, with how many times a loop repeats it. For
// scatter-runs, `index` is one of the updates.
void ForEachAccess(const Instruction& op, const Index& index, VariablePool& variables,
                   absl::FunctionRef<void(const Access&, int64_t repeats)> visit);

}  // namespace fusor

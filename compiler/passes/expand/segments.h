// Folds of rows that have equal keys. No thread's share grows with the length of a run, and the
// order of a fold is fixed.
#pragma once

#include "ir/builder.h"

namespace fusor {

// Rows in the order of the places that they are for. Rows of one place keep their order.
class SortedRows {
 public:
  // `keys` is [batches, rows of each], and each batch is sorted by itself. Key k of batch i is for
  // place i * limit + k, and a key of -1 is for none.
  SortedRows(Builder& builder, Instruction* keys, int64_t limit);

  int64_t longest_run() const { return length_; }
  // Where each row goes, or -1.
  Instruction* Places() const;
  Instruction* Sorted(Instruction* rows) const { return b_.TakeEach(rows, 0, sources_); }

  // These take sorted rows, and give totals in the accumulator's type. There is one for each place,
  // or one for each row, of which only those that `leads` marks as a run's first are computed.
  Instruction* FoldAtPlaces(Opcode opcode, Instruction* rows) const;
  Instruction* FoldRuns(Opcode opcode, Instruction* rows, Instruction* leads) const;

 private:
  // Adds `step` to all of a vector's second batch, twice that to its third, and so on.
  Instruction* Staggered(Instruction* vector, int64_t step) const;

  Builder& b_;
  int64_t batches_;
  int64_t length_;
  int64_t limit_;
  Instruction* keys_;
  Instruction* sources_;
};

}  // namespace fusor

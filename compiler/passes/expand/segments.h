// Folds of rows that have equal keys. No thread's share grows with the length of a run, and the
// order of a fold is fixed.
#pragma once

#include "ir/builder.h"

namespace fusor {

// Keys in ascending order, and ranges of them.
class SortedKeys {
 public:
  SortedKeys(Builder& builder, Instruction* keys);

  Instruction* keys() const { return keys_; }
  // The numbers from 0 up to `count`, in the type that positions have.
  Instruction* Positions(int64_t count) const;
  // For each of `queries`, the position of the first key that is greater.
  Instruction* UpperBounds(Instruction* queries) const;
  // Folds the rows of each range, in the accumulator's type. A range is empty, or a whole run.
  Instruction* Fold(Opcode opcode, Instruction* rows, Instruction* begins, Instruction* ends) const;

 private:
  // Looks only at the `span` keys from each of `firsts` on.
  Instruction* UpperBounds(Instruction* queries, Instruction* firsts, int64_t span) const;

  Builder& b_;
  Instruction* keys_;
  int64_t count_;
};

}  // namespace fusor

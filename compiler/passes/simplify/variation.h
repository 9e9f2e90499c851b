#pragma once

#include <bitset>

#include "ir/module.h"

namespace fusor {

// Which dimensions an array's elements may differ along. Along the others it is a broadcast, though
// arithmetic and reshapes may have come after that.
class Variation {
 public:
  bool Varies(const Instruction& array, int64_t dimension) { return Of(array, 0)[dimension]; }

 private:
  using Dimensions = std::bitset<kMaxRank>;

  Dimensions Of(const Instruction& array, int depth);
  Dimensions Find(const Instruction& array, int depth);

  InstructionMap<Dimensions> known_;
};

}  // namespace fusor

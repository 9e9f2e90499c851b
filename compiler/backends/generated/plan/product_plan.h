// How a kernel with a product divides its work.
//
// A block stays for the whole launch, and computes one tile of the result after another. It walks a
// tile's depth in steps of 128 bytes. The operands of the next few steps, which may belong to its
// next tile, are always on their way into a ring of stages in shared memory.
//
// Several blocks share a multiprocessor, so the epilogue of one hides behind another's products.

#pragma once

#include <string>

#include "compiler/backends/generated/plan/product_domain.h"

namespace fusor {

// Four warps multiply this many rows at a time, 16 each.
inline constexpr int kSlabRows = 64;
inline constexpr int kWarpgroupThreads = 128;
// A step's depth, and the width of the swizzled lines that hold an operand.
inline constexpr int kLineBytes = 128;

struct ProductPlan {
  int threads() const { return warpgroups * kWarpgroupThreads; }
  int rows() const { return warpgroups * slabs * kSlabRows; }
  int extent(int side) const { return side == 0 ? rows() : columns; }
  // The sums that each thread holds.
  int accumulators() const { return slabs * columns / 2; }

  // Along the split depth, the batch, the rows and the columns, as a tile's number counts them.
  Dims TileCounts(const ProductDomain& domain) const;
  int64_t Tiles(const ProductDomain& domain) const;
  // Of one tile.
  int64_t Steps(const ProductDomain& domain) const;

  // Whether the copy engine fetches the operand. Otherwise each thread fetches some chunks.
  bool UsesTensorMap(const ProductDomain& domain, int side) const;
  // A warpgroup sees what threads have written only after a fence, which waits for all their
  // copies. A left operand avoids that by going through registers.
  bool LoadsLeftFragments(const ProductDomain& domain) const { return !UsesTensorMap(domain, 0); }
  bool NeedsFence(const ProductDomain& domain) const {
    return by_warpgroup && !UsesTensorMap(domain, 1);
  }
  // The 16-byte chunks of an operand that fall to one thread in a step.
  int Chunks(int side) const { return extent(side) * (kLineBytes / 16) / threads(); }
  // Of an operand in a stage.
  int TileBytes(const ProductDomain& domain, int side) const;
  // What its streams take beside that.
  int StreamBytes(const ProductDomain& domain, int side) const;
  int StageBytes(const ProductDomain& domain) const;
  int SharedBytes(const ProductDomain& domain) const;

  // A finished tile passes through the stage that it used last, whole or in two halves. Each thread
  // then takes 16 bytes of a row in each pass, and always the same columns.
  int StagingRounds(const ProductDomain& domain) const;
  int RowsOfPass(const ProductDomain& domain) const;
  int Passes(const ProductDomain& domain) const;

  std::string ToString() const;

  // Whether four warps multiply as one and from shared memory, or each alone and from registers.
  bool by_warpgroup = true;
  int warpgroups = 1;
  // For each warpgroup.
  int slabs = 1;
  int columns = 128;
  int stages = 3;
  // Blocks that share a tile's depth. They leave partial sums in scratch, and add those up at the
  // end.
  int splits = 1;
  int64_t blocks = 1;
  int blocks_per_multiprocessor = 1;
  // Passes of the epilogue whose loads are in flight together.
  int unrolled_passes = 1;
};

// The elements of an operand in 128 bytes.
int StepDepth(const ProductDomain& domain);
// The elements of a row that a thread's epilogue takes at once.
int EpilogueLanes(const ProductDomain& domain);
// The number of the stream that is fetched to where the operand will be, or -1.
int StreamInPlace(const ProductDomain& domain, int side);

}  // namespace fusor

// How a kernel without reductions divides its work.
//
// The outputs are seen through common axes, and each thread computes one tile of them in
// registers. The tile is what makes a kernel fast, and its shape is all that tells kernels apart:
//
//   elementwise      8 adjacent elements          one 16-byte load and store
//   transpose        4 x 4                        16-byte accesses on both sides
//   3x3 pool         4 rows x 8 channels          neighbouring windows share their loads
//   pool gradient    4 x 4 x 8 channels           each window's winner is found once
#pragma once

#include <string>
#include <vector>

#include "compiler/backends/fusion_view.h"
#include "compiler/index/index.h"

namespace fusor {

// The axes of a fusion's outputs. They are as few as its indexing allows.
struct LoopDomain {
  struct Output {
    Dims extents;
    // How many times larger than the plan's its tile is, as for the input of a strided pool.
    Dims scale;
  };

  // Fails, with the reason, if the outputs cannot share a kernel.
  static absl::StatusOr<LoopDomain> Of(const FusionView& view);
  int axes() const { return static_cast<int>(outputs[0].extents.size()); }

  std::vector<Output> outputs;
};

struct LoopPlan {
  // Part of a tile's number, which counts `count` places along `axis`.
  struct Digit {
    int axis;
    int64_t count;
    bool operator==(const Digit&) const = default;
  };

  // One element, or one vector of lanes, of a thread's tile.
  struct Element {
    Index index;
    Guard guard;
  };

  // Tiles along each axis.
  Dims TileCounts(const LoopDomain& domain) const;
  // The digits of a tile's number, least significant first.
  std::vector<Digit> Digits(const LoopDomain& domain) const;
  // How many numbers there are, including those of tiles past an edge.
  int64_t TileNumbers(const LoopDomain& domain) const;
  int64_t Blocks(const LoopDomain& domain) const;
  // Where tile `number` lies, in tiles along each axis.
  Index Coordinates(const LoopDomain& domain, const IndexExpr& number) const;
  // What the tile at `coordinates` holds of an output, in row-major order.
  std::vector<Element> Elements(const LoopDomain::Output& output, const Shape& shape,
                                const Index& coordinates) const;

  // Whether each tile is one run of memory, right after that of the tile before it.
  bool TilesAreRuns(const LoopDomain& domain) const;

  std::string ToString() const;
  bool operator==(const LoopPlan&) const = default;

  Dims tile;
  // Elements along the last axis that are computed as one vector.
  int lanes = 1;
  // The lowest digits, when neighbouring threads should not simply follow the last axis.
  std::vector<Digit> patch;
  int threads = 128;
  // Tiles for each thread, a block's width apart.
  int repeat = 1;
  // Results pass through shared memory, so that a warp stores adjacent chunks even though each
  // thread computes several. Needs TilesAreRuns.
  bool stages_stores = false;
};

}  // namespace fusor

// How a kernel with reductions divides its work.
//
// A block is `group_threads` x `position_threads`, and takes one tile of groups. `splits` blocks
// may share that tile, dealing its positions out in turn. A thread goes through its positions in
// steps, and what it reads in the first pass it keeps for the later ones as far as there is room:
//
//   steps:   | read again from memory | kept in shared memory | kept in registers |
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "compiler/backends/generated/plan/reduction_domain.h"
#include "runtime/device_description.h"

namespace fusor {

// Who must meet for a group's result.
enum class Scope : uint8_t { kBlock, kCluster, kGrid };

struct ReductionPlan {
  int threads() const { return group_threads * position_threads; }
  int resident_threads() const { return threads() * blocks_per_multiprocessor; }
  int group_lanes(const ReductionDomain& domain) const {
    return domain.minor_is_reduced() ? 1 : lanes;
  }
  int position_lanes(const ReductionDomain& domain) const { return lanes / group_lanes(domain); }
  int tile_groups(const ReductionDomain& domain) const {
    return group_threads * group_lanes(domain);
  }
  int MostRegisters(const DeviceDescription& device) const {
    return std::min(device.multiprocessor_registers / resident_threads(), kMaxThreadRegisters);
  }
  // For the elements of a patch, which are computed side by side.
  int PatchRegisters() const;
  int64_t Tiles(const ReductionDomain& domain) const;
  int64_t Blocks(const ReductionDomain& domain) const;
  int64_t Steps(const ReductionDomain& domain) const;
  // How many threads of one warp share a group, and so how many warps' results a block merges.
  int WarpSharers() const;
  int BlockParts() const { return position_threads / WarpSharers(); }
  // Whether all the blocks are resident at once and meet at a barrier.
  bool IsCooperative(const ReductionDomain& domain) const {
    return scope == Scope::kGrid || !domain.column_folds().empty();
  }
  // After the last row, a block merges the blocks' totals for this many columns at a time.
  int ColumnWidth(const ReductionDomain& domain) const;
  // The shared memory that column folds pass through.
  int64_t ColumnBytes(const ReductionDomain& domain) const;
  // The shared memory that results pass through, which the kept steps come on top of.
  int64_t ExchangeBytes(const ReductionDomain& domain) const;

  std::string ToString() const;
  bool operator==(const ReductionPlan&) const = default;

  // Adjacent elements that a thread handles as one vector.
  int lanes = 1;
  // The extents of a position, if it has several elements that share their loads.
  Dims patch;
  int group_threads = 1;
  int position_threads = 1;
  // Whether neighbouring threads take neighbouring groups, rather than positions.
  bool groups_adjacent = false;
  Scope scope = Scope::kBlock;
  int splits = 1;
  // A cooperative grid must be resident at once, so its blocks take this many tiles in turn.
  int waves = 1;
  int blocks_per_multiprocessor = 1;
  int shared_steps = 0;
  int register_steps = 0;
  // Steps whose loads are in flight together.
  int unroll = 1;
};

// The blocks' totals that a thread has in flight for each column fold.
inline constexpr int kColumnTotalsInFlight = 12;

// The types of a fold's running state.
std::vector<Type> StateTypes(const Fold& fold);

// The bytes that a thread keeps for one step.
int KeptBytes(const ReductionDomain& domain, int lanes);

}  // namespace fusor

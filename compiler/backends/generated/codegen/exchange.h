// Merges the partial states of all the threads that share a group, and gives each the total.
//
//   lanes -> warp (shuffles) -> block (shared memory) -> cluster (each other's shared memory)
//                                                     or grid (global memory and a barrier)
//
// Every merge has a fixed order, so results are the same bits on every run.
#pragma once

#include "compiler/backends/generated/codegen/accumulator.h"
#include "compiler/backends/generated/codegen/bump_allocator.h"

namespace fusor {

// Where a thread stands in a reduction's launch.
struct ThreadPlace {
  IndexExpr thread;
  IndexExpr group_thread;
  IndexExpr position_thread;
  // Which of the blocks that share a tile this is, and which set of such blocks.
  IndexExpr split;
  IndexExpr team;
};

// Waits for all the `blocks` of a team, of which this one is `member`. `counter` is the team's own.
void WaitForTeam(IndexEmitter& indices, Pointer counter, const IndexExpr& thread,
                 const IndexExpr& member, int64_t blocks);

class Exchange {
 public:
  static constexpr int kBarrierStride = 128;

  // `scratch` and `barriers` are used only at grid scope.
  Exchange(IndexEmitter& indices, const ReductionDomain& domain, const ReductionPlan& plan,
           const ThreadPlace& place, BumpAllocator& shared, BumpAllocator& scratch,
           Pointer barriers);

  Values MergeAll(const Accumulators& folds, Values state, const IndexExpr& tile);

 private:
  // Gives one value of one part's state, for this thread's column.
  using LoadPart = absl::FunctionRef<Value(size_t value, const IndexExpr& part)>;

  Values MergeShuffled(const Accumulators& folds, Values state, int nearest, int count);
  Values MergeParts(const Accumulators& folds, int parts, LoadPart load);
  Values MergeWarps(const Accumulators& folds, const Values& state);
  Values MergeCluster(const Accumulators& folds, const Values& state);
  Values MergeGrid(const Accumulators& folds, const Values& state, const IndexExpr& tile);

  // Writes `state` at `offset` of new shared arrays of `count` elements, under `guard`.
  std::vector<Pointer> Publish(const Values& state, int64_t count, const IndexExpr& offset,
                               const Guard& guard);

  IndexEmitter& indices_;
  KernelBuilder& b_;
  const ReductionDomain& domain_;
  const ReductionPlan& plan_;
  const ThreadPlace& place_;
  BumpAllocator& shared_;
  BumpAllocator& scratch_;
  Pointer barriers_;
  // Past the warp, threads regroup: each of the tile's groups is a column, and `helpers_`
  // neighbouring threads merge its parts.
  int columns_;
  int helpers_;
  IndexExpr column_;
  IndexExpr helper_;
  Guard leads_column_;
};

}  // namespace fusor

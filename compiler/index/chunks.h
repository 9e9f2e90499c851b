// Turns element accesses into the widest aligned memory instructions that indices can prove.
//
// No emitter vectorizes by itself. A load of one element becomes a load of the aligned chunk
// around it, and neighbours find that chunk already loaded; stores of adjacent elements merge.
#pragma once

#include <vector>

#include "compiler/index/index.h"

namespace fusor {

inline constexpr int kMaxChunkBytes = 16;

// `count` adjacent elements, aligned to their total size.
struct Chunk {
  IndexExpr start;
  int count = 1;
  Guard guard;

  bool operator==(const Chunk&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const Chunk& chunk) {
    return H::combine(std::move(hash), chunk.start, chunk.count, chunk.guard);
  }
};

// Elements [first, first + count) of a chunk.
struct ChunkPart {
  Chunk chunk;
  int first;
  int count;
};

// The parts that hold the element at `index`, or those of its `lanes` lanes, in order. Their
// guards hold only inside the array, so an index may stray.
std::vector<ChunkPart> PlanLoad(const Shape& array, const Index& index, int lanes);

// Appends a one-element chunk for each lane of `index`.
void AppendElements(const Shape& array, const Index& index, int lanes, const Guard& guard,
                    std::vector<Chunk>& elements);

// Merges runs of one-element chunks, keeping their order.
std::vector<Chunk> MergeStores(Type type, absl::Span<const Chunk> elements);

}  // namespace fusor

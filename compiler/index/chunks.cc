#include "compiler/index/chunks.h"

#include <numeric>

#include "support/arithmetic.h"

namespace fusor {
namespace {

constexpr int kLane = VariablePool::kLane;

// The largest chunk whose place around `offset` is known at compile time.
int ChunkCount(Type type, const IndexExpr& offset, int64_t array_count) {
  return static_cast<int>(std::gcd(std::gcd(offset.TermDivisor(), array_count),
                                   int64_t{kMaxChunkBytes / ByteWidth(type)}));
}

// Covers `count` adjacent elements, which are either all inside the array or all outside.
void AppendRun(const Shape& array, IndexExpr offset, int count, const Guard& guard,
               std::vector<ChunkPart>& parts) {
  const int width = ChunkCount(array.type(), offset, array.count());
  while (count > 0) {
    const int first = static_cast<int>(FloorMod(offset.constant(), width));
    const int taken = std::min(count, width - first);
    parts.push_back({{offset - first, width, guard}, first, taken});
    offset = offset + taken;
    count -= taken;
  }
}

// The offset of lane 0, if the other lanes follow it under the same guard.
std::optional<IndexExpr> StartOfRun(const Shape& array, const Index& index, int lanes,
                                    const Guard& guard) {
  IndexExpr start = Linearize(index, array.dims()) - VariablePool::Lane(lanes);
  if (start.Uses(kLane) || guard.Uses(kLane)) return std::nullopt;
  return start;
}

}  // namespace

std::vector<ChunkPart> PlanLoad(const Shape& array, const Index& index, int lanes) {
  if (!UsesLane(index)) lanes = 1;
  std::vector<ChunkPart> parts;
  const Guard guard = InBounds(index, array.dims());
  if (const std::optional<IndexExpr> start = StartOfRun(array, index, lanes, guard)) {
    AppendRun(array, *start, lanes, guard, parts);
    return parts;
  }
  for (int lane = 0; lane < lanes; ++lane) {
    const Index element = AtLane(index, lane);
    AppendRun(array, Linearize(element, array.dims()), 1, InBounds(element, array.dims()), parts);
  }
  return parts;
}

void AppendElements(const Shape& array, const Index& index, int lanes, const Guard& guard,
                    std::vector<Chunk>& elements) {
  Guard inside = guard;
  inside.Require(InBounds(index, array.dims()));
  const std::optional<IndexExpr> start = StartOfRun(array, index, lanes, inside);
  for (int lane = 0; lane < lanes; ++lane) {
    if (start) {
      elements.push_back({*start + lane, 1, inside});
    } else {
      AppendElements(array, AtLane(index, lane), 1, guard.AtLane(lane), elements);
    }
  }
}

std::vector<Chunk> MergeStores(Type type, absl::Span<const Chunk> elements) {
  std::vector<Chunk> chunks;
  while (!elements.empty()) {
    Chunk chunk = elements[0];
    const int widest = ChunkCount(type, chunk.start, chunk.start.constant());
    int run = 1;
    while (run < std::min<int64_t>(widest, std::ssize(elements)) &&
           elements[run].start == chunk.start + run && elements[run].guard == chunk.guard) {
      ++run;
    }
    chunk.count = static_cast<int>(PowerOfTwoAtMost(run));
    elements.remove_prefix(chunk.count);
    chunks.push_back(std::move(chunk));
  }
  return chunks;
}

}  // namespace fusor

#include "compiler/buffers/buffer_assignment.h"

#include <map>

#include "runtime/device.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using proto::BufferSlice;

constexpr int kStepsAside = 4;

// A slice that is in use from one step to another, both included.
struct LiveRange {
  BufferSlice* slice;
  int first;
  int last;
};

// The largest first, each slice gets the lowest offset that is free for as long as it needs it.
// Returns the size of the arena.
int64_t AssignOffsets(std::vector<LiveRange> ranges) {
  struct Placed {
    int64_t start;
    int64_t end;
    int first;
    int last;
  };
  std::ranges::stable_sort(ranges, std::greater(),
                           [](const LiveRange& range) { return range.slice->size(); });
  std::vector<Placed> by_start;
  int64_t peak = 0;
  for (const auto& [slice, first, last] : ranges) {
    const int64_t bytes = RoundUp(std::max<int64_t>(slice->size(), 1), kBufferAlignment);
    int64_t offset = 0;
    for (const Placed& other : by_start) {
      if (other.start - offset >= bytes) break;
      if (other.first <= last && first <= other.last) offset = std::max(offset, other.end);
    }
    by_start.insert(std::ranges::upper_bound(by_start, offset, {}, &Placed::start),
                    {offset, offset + bytes, first, last});
    slice->set_offset(offset);
    peak = std::max(peak, offset + bytes);
  }
  return peak;
}

// Each buffer's place, under the number of its first array. Those in the arena lack their offsets.
std::vector<BufferSlice> PlaceBuffers(const Computation& computation, const AliasAnalysis& analysis,
                                      std::string& constants) {
  std::vector<BufferSlice> buffers(analysis.arrays.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    buffers[i].set_space(BufferSlice::ARENA);
    buffers[i].set_size(analysis.arrays[i].bytes);
  }
  for (const Instruction* op : computation.instructions()) {
    if (!op->Is(Opcode::kConstant)) continue;
    BufferSlice& buffer = buffers[analysis.arrays_of.at(op)[0]];
    constants.resize(RoundUp(std::ssize(constants), kBufferAlignment));
    buffer.set_space(BufferSlice::CONSTANTS);
    buffer.set_offset(std::ssize(constants));
    constants += op->get<Literal>().bytes();
  }
  for (const auto& [space, arrays] : {std::pair(BufferSlice::ARGUMENT, &analysis.arguments),
                                      {BufferSlice::RESULT, &analysis.results}}) {
    for (int i = 0; i < std::ssize(*arrays); ++i) {
      BufferSlice& buffer = buffers[analysis.arrays[(*arrays)[i]].buffer];
      if (buffer.space() != BufferSlice::ARENA) continue;
      buffer.set_space(space);
      buffer.set_index(i);
    }
  }
  return buffers;
}

}  // namespace

BufferAssignment::Slices BufferAssignment::SlicesOf(const std::vector<int>& numbers) const {
  Slices slices;
  for (const int number : numbers) slices.push_back(arrays[number]);
  return slices;
}

BufferAssignment AssignBuffers(const Computation& computation, const AliasAnalysis& analysis,
                               absl::Span<const StepNeeds> needs, std::string& constants) {
  std::vector<BufferSlice> buffers = PlaceBuffers(computation, analysis, constants);
  BufferAssignment assignment{.scratch = BufferAssignment::Slices(needs.size())};
  std::vector<LiveRange> ranges;
  std::map<int, LiveRange> range_of_buffer;
  for (int step = 0; step < std::ssize(needs); ++step) {
    BufferSlice& scratch = assignment.scratch[step];
    scratch.set_space(BufferSlice::ARENA);
    scratch.set_size(needs[step].scratch_bytes);
    if (scratch.size() > 0) ranges.push_back({&scratch, step, step});
    const int slack = needs[step].runs_aside ? kStepsAside : 0;
    for (const int array : Joined(analysis.steps[step].inputs, analysis.steps[step].outputs)) {
      const int buffer = analysis.arrays[array].buffer;
      if (buffers[buffer].space() != BufferSlice::ARENA) continue;
      LiveRange& range =
          range_of_buffer.try_emplace(buffer, &buffers[buffer], step - slack, step).first->second;
      range.last = std::max(range.last, step + slack);
    }
  }
  for (const auto& [buffer, range] : range_of_buffer) ranges.push_back(range);
  assignment.arena_bytes = AssignOffsets(std::move(ranges));
  for (const AliasAnalysis::Array& array : analysis.arrays)
    assignment.arrays.push_back(buffers[array.buffer]);
  return assignment;
}

}  // namespace fusor

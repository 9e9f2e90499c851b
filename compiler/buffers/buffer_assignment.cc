#include "compiler/buffers/buffer_assignment.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "runtime/device.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using proto::BufferSlice;

constexpr int kStepsAside = 4;

// A slice that is in use from one step to another, both included.
struct Lease {
  BufferSlice* slice;
  int first;
  int last;
};

// The largest first, each slice gets the lowest offset that is free for as long as it needs it.
// Returns the size of the arena.
int64_t AssignOffsets(std::vector<Lease> leases) {
  struct Placed {
    int64_t start;
    int64_t end;
    int first;
    int last;
  };
  std::ranges::stable_sort(leases, std::greater(),
                           [](const Lease& lease) { return lease.slice->size(); });
  std::vector<Placed> by_start;
  int64_t peak = 0;
  for (const auto& [slice, first, last] : leases) {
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

}  // namespace

BufferAssignment::BufferAssignment(const Computation& computation,
                                   InstructionMap<BufferNeeds> needs, std::string& constants,
                                   bool is_loop_body)
    : needs_(std::move(needs)) {
  for (const Instruction* op : computation.instructions()) DefineArrays(*op, constants);
  for (const Instruction* parameter : computation.Parameters())
    arguments_ = Joined(std::move(arguments_), arrays_of_[parameter]);
  const std::vector<int> results = arrays_of_[computation.root()];
  for (int i = 0; i < std::ssize(results); ++i) {
    Array& array = arrays_[results[i]];
    array.last_use = nullptr;
    if (array.slice.space() != BufferSlice::ARENA) continue;
    array.slice.set_space(BufferSlice::RESULT);
    array.slice.set_index(i);
  }
  for (const Instruction* op : computation.instructions()) FindHeirs(*op);
  for (int i = 0; i < std::ssize(arguments_); ++i) {
    arrays_[arguments_[i]].slice.set_index(i);
    if (!is_loop_body || LastHeir(arguments_[i]) != results[i]) arrays_[arguments_[i]].heir = kNone;
    Bequeath(arguments_[i]);
  }
  PlaceInArena(computation);
}

std::vector<int> BufferAssignment::InputArrays(const Instruction& op) const {
  std::vector<int> inputs;
  for (const Instruction* operand : op.operands)
    absl::c_copy(arrays_of_.at(operand), std::back_inserter(inputs));
  return inputs;
}

void BufferAssignment::DefineArrays(const Instruction& op, std::string& constants) {
  std::vector<int>& arrays = arrays_of_[&op];
  if (op.Is(Opcode::kGetTupleElement)) {
    const auto [first, count] = op.operand(0)->shape.LeavesOf(op.position());
    const auto all = absl::MakeSpan(arrays_of_.at(op.operand(0)));
    absl::c_copy(all.subspan(first, count), std::back_inserter(arrays));
    return;
  }
  const std::vector<int> inputs = InputArrays(op);
  if (op.Is(Opcode::kTuple) || op.Is(Opcode::kReshape)) {
    arrays = inputs;
    return;
  }
  for (const int array : inputs) arrays_[array].last_use = &op;
  for (const Shape& leaf : op.shape.Leaves()) {
    BufferSlice slice;
    slice.set_size(leaf.bytes());
    slice.set_space(DoesWork(op)               ? BufferSlice::ARENA
                    : op.Is(Opcode::kConstant) ? BufferSlice::CONSTANTS
                                               : BufferSlice::ARGUMENT);
    if (op.Is(Opcode::kConstant)) {
      constants.resize(RoundUp(std::ssize(constants), kBufferAlignment));
      slice.set_offset(std::ssize(constants));
      constants += op.get<Literal>().bytes();
    }
    arrays.push_back(static_cast<int>(arrays_.size()));
    arrays_.push_back({slice, &op, &op});
  }
  for (const auto& [kind, output, input] : needs_[&op].reuses) {
    if (kind == Reuse::Kind::kUnchanged) arrays[output] = inputs[input];
  }
}

void BufferAssignment::FindHeirs(const Instruction& op) {
  if (!DoesWork(op)) return;
  const std::vector<int> inputs = InputArrays(op);
  for (const auto& [kind, output, input] : needs_[&op].reuses) {
    Array& array = arrays_[inputs[input]];
    const bool is_spare = array.last_use == &op && array.slice.space() != BufferSlice::CONSTANTS &&
                          absl::c_count(inputs, inputs[input]) == 1;
    if (is_spare && (kind == Reuse::Kind::kOverwrites || kind == Reuse::Kind::kUpdates))
      array.heir = arrays_of_[&op][output];
  }
}

int BufferAssignment::LastHeir(int array) const {
  while (arrays_[array].heir != kNone) array = arrays_[array].heir;
  return array;
}

// Gives the array's place to all its heirs.
void BufferAssignment::Bequeath(int array) {
  for (int heir = array; heir != kNone; heir = arrays_[heir].heir) {
    arrays_[heir].slice = arrays_[array].slice;
    arrays_[heir].writer = nullptr;
  }
}

void BufferAssignment::PlaceInArena(const Computation& computation) {
  std::vector<Lease> leases;
  // The arrays that start a line of heirs, and the steps at which they do.
  std::vector<std::pair<int, int>> founders;
  scratch_.reserve(computation.instructions().size());  // Leases point into it.
  int step = 0;
  for (const Instruction* op : computation.instructions()) {
    if (!DoesWork(*op)) continue;
    const int slack = needs_[op].runs_aside ? kStepsAside : 0;
    ++step;
    for (const int number : Joined(InputArrays(*op), arrays_of_[op])) {
      arrays_[number].busy_until = std::max(arrays_[number].busy_until, step + slack);
      if (arrays_[number].writer == op) founders.emplace_back(number, step - slack);
    }
    BufferSlice& scratch = scratch_[op];
    scratch.set_space(BufferSlice::ARENA);
    scratch.set_size(needs_[op].scratch_bytes);
    if (scratch.size() > 0) leases.push_back({&scratch, step, step});
  }
  absl::flat_hash_set<int> inherited;
  for (const Array& array : arrays_) inherited.insert(array.heir);
  std::erase_if(founders, [&](const auto& founder) { return inherited.contains(founder.first); });
  for (const auto& [number, first] : founders) {
    Array& last = arrays_[LastHeir(number)];
    if (last.slice.space() == BufferSlice::ARENA)
      leases.push_back({&last.slice, first, last.busy_until});
  }
  arena_bytes_ = AssignOffsets(std::move(leases));
  for (const auto& [number, first] : founders) {
    arrays_[number].slice = arrays_[LastHeir(number)].slice;
    Bequeath(number);
  }
}

BufferAssignment::Slices BufferAssignment::SlicesOf(const std::vector<int>& arrays) const {
  Slices slices;
  for (const int array : arrays) slices.push_back(arrays_[array].slice);
  return slices;
}

}  // namespace fusor

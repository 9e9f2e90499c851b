#include "compiler/buffer_assignment.h"

#include "absl/algorithm/container.h"
#include "runtime/device.h"
#include "support/arithmetic.h"

namespace fusor {

using proto::BufferSlice;

int64_t ArenaPlanner::Allocate(int64_t bytes) {
  bytes = RoundUp(std::max<int64_t>(bytes, 1), kBufferAlignment);
  int64_t offset = 0;
  for (const auto& [start, size] : sizes_) {
    if (start - offset >= bytes) break;
    offset = start + size;
  }
  sizes_[offset] = bytes;
  peak_bytes_ = std::max(peak_bytes_, offset + bytes);
  return offset;
}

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
    auto first = arrays_of_.at(op.operand(0)).begin();
    for (int64_t i = 0; i < op.position(); ++i)
      first += std::ssize(op.operand(0)->shape.elements()[i].Leaves());
    arrays.assign(first, first + std::ssize(op.shape.Leaves()));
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
  InstructionMap<std::vector<int64_t>> freed_after;
  for (const Instruction* op : computation.instructions()) {
    if (!DoesWork(*op)) continue;
    const auto place = [&](BufferSlice& slice, const Instruction* last_use) {
      slice.set_offset(freed_after[last_use].emplace_back(arena_.Allocate(slice.size())));
    };
    for (const int number : arrays_of_[op]) {
      if (arrays_[number].writer != op) continue;
      Array& last = arrays_[LastHeir(number)];
      if (last.slice.space() == BufferSlice::ARENA) place(last.slice, last.last_use);
      arrays_[number].slice = last.slice;
      Bequeath(number);
    }
    BufferSlice& scratch = scratch_[op];
    scratch.set_space(BufferSlice::ARENA);
    scratch.set_size(needs_[op].scratch_bytes);
    if (scratch.size() > 0) place(scratch, op);
    for (const int64_t offset : freed_after[op]) arena_.Free(offset);
  }
}

BufferAssignment::Slices BufferAssignment::SlicesOf(const std::vector<int>& arrays) const {
  Slices slices;
  for (const int array : arrays) slices.push_back(arrays_[array].slice);
  return slices;
}

}  // namespace fusor

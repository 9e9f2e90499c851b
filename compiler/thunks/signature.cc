#include "compiler/thunks/signature.h"

#include "ir/serialization/shape_proto.h"
#include "runtime/device.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

void MoveToArena(proto::Executable& program, int result) {
  const int64_t offset = RoundUp(program.arena_bytes(), kBufferAlignment);
  for (proto::Thunk& thunk : *program.mutable_thunks()) {
    for (auto* slices : {thunk.mutable_inputs(), thunk.mutable_outputs()}) {
      for (proto::BufferSlice& slice : *slices) {
        if (slice.space() != proto::BufferSlice::RESULT || slice.index() != result) continue;
        slice.set_space(proto::BufferSlice::ARENA);
        slice.clear_index();
        slice.set_offset(offset);
        program.set_arena_bytes(offset + slice.size());
      }
    }
  }
}

}  // namespace

Signature::Signature(const Computation& entry) : results(entry.root()->shape.Leaves()) {
  for (const Instruction* parameter : entry.Parameters())
    std::ranges::move(parameter->shape.Leaves(), std::back_inserter(arguments));
}

void Signature::WriteTo(proto::Executable& program) const {
  for (int i = static_cast<int>(results.size()); i < program.results_size(); ++i)
    MoveToArena(program, i);
  program.clear_arguments();
  program.clear_results();
  for (const Shape& shape : arguments) *program.add_arguments() = ToProto(shape);
  for (const Shape& shape : results) *program.add_results() = ToProto(shape);
}

}  // namespace fusor

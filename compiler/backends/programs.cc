#include "compiler/backends/programs.h"

#include "ir/serialization/shape_proto.h"
#include "runtime/device.h"
#include "runtime/thunks/nested_thunks.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using proto::BufferSlice;

void ForEachSlice(proto::Thunk& thunk, absl::FunctionRef<void(BufferSlice&)> visit) {
  for (auto* slices : {thunk.mutable_inputs(), thunk.mutable_outputs(), thunk.mutable_scratch()})
    std::ranges::for_each(*slices, visit);
}

void Rebase(BufferSlice& slice, const BufferSlice& base) {
  slice.set_space(base.space());
  slice.set_index(base.index());
  slice.set_offset(base.offset() + slice.offset());
}

}  // namespace

BufferSlice SliceAt(BufferSlice::Space space, int index, int64_t bytes) {
  BufferSlice slice;
  slice.set_space(space);
  slice.set_index(index);
  slice.set_size(bytes);
  return slice;
}

Slices ArgumentSlices(const FusionView& view, const Instructions& inputs) {
  Slices slices;
  for (const Instruction* input : inputs) {
    const auto index =
        static_cast<int>(std::ranges::find(view.inputs, input) - view.inputs.begin());
    slices.push_back(SliceAt(BufferSlice::ARGUMENT, index, input->shape.bytes()));
  }
  return slices;
}

Slices ResultSlices(const FusionView& view) {
  Slices slices;
  for (const Shape& result : view.Results())
    slices.push_back(SliceAt(BufferSlice::RESULT, static_cast<int>(slices.size()), result.bytes()));
  return slices;
}

proto::Executable EmptyProgram(const FusionView& view, const std::string& name,
                               const std::string& arch) {
  proto::Executable program;
  program.set_name(name);
  program.set_arch(arch);
  for (const Instruction* input : view.inputs) *program.add_arguments() = ToProto(input->shape);
  for (const Shape& result : view.Results()) *program.add_results() = ToProto(result);
  return program;
}

proto::Thunk& AddThunk(proto::Executable& program, const FusionView& view,
                       const Instructions& inputs) {
  proto::Thunk& thunk = *program.add_thunks();
  thunk.set_name(program.name());
  for (const BufferSlice& slice : ArgumentSlices(view, inputs)) *thunk.add_inputs() = slice;
  for (const BufferSlice& slice : ResultSlices(view)) *thunk.add_outputs() = slice;
  return thunk;
}

Subprogram::Subprogram(const proto::Executable& part, proto::Executable& whole)
    : whole_(&whole),
      thunks_(part.thunks()),
      first_kernel_(whole.kernels_size()),
      constants_offset_(RoundUp(std::ssize(whole.constants()), kBufferAlignment)),
      scratch_bytes_(part.arena_bytes()),
      barrier_bytes_(part.barrier_bytes()) {
  whole.mutable_kernels()->MergeFrom(part.kernels());
  if (part.constants().empty()) return;
  whole.mutable_constants()->resize(constants_offset_);
  whole.mutable_constants()->append(part.constants());
}

Thunks Subprogram::Call(const Slices& inputs, const Slices& outputs,
                        const BufferSlice& scratch) const {
  Thunks thunks = thunks_;
  // Two calls may run at once, so each has barriers of its own.
  const int64_t barriers_offset = whole_->barrier_bytes();
  whole_->set_barrier_bytes(barriers_offset + barrier_bytes_);
  ForEachThunk(thunks, [&](proto::Thunk& thunk) {
    if (thunk.has_kernel())
      thunk.mutable_kernel()->set_kernel(first_kernel_ + thunk.kernel().kernel());
    ForEachSlice(thunk, [&](BufferSlice& slice) {
      if (slice.space() == BufferSlice::CONSTANTS)
        slice.set_offset(constants_offset_ + slice.offset());
      if (slice.space() == BufferSlice::BARRIERS)
        slice.set_offset(barriers_offset + slice.offset());
    });
  });
  for (proto::Thunk& thunk : thunks) {
    thunk.clear_stream();
    thunk.clear_waits_for();
    ForEachSlice(thunk, [&](BufferSlice& slice) {
      if (slice.space() == BufferSlice::ARGUMENT) return Rebase(slice, inputs[slice.index()]);
      if (slice.space() == BufferSlice::RESULT) return Rebase(slice, outputs[slice.index()]);
      if (slice.space() == BufferSlice::ARENA) Rebase(slice, scratch);
    });
  }
  return thunks;
}

}  // namespace fusor

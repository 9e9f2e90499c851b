#include "compiler/thunks/thunk_emitter.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "compiler/buffers/buffer_assignment.h"
#include "compiler/thunks/hazards.h"
#include "ir/serialization/shape_proto.h"
#include "runtime/device.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using proto::BufferSlice;
using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;
using Step = AliasAnalysis::Step;

bool IsSamePlace(const BufferSlice& a, const BufferSlice& b) {
  return a.space() == b.space() && a.index() == b.index() && a.offset() == b.offset();
}

BufferSlice WholeArray(BufferSlice::Space space, int index, int64_t bytes) {
  BufferSlice slice;
  slice.set_space(space);
  slice.set_index(index);
  slice.set_size(bytes);
  return slice;
}

void CopyUnlessThere(const std::string& name, const BufferSlice& source, const BufferSlice& target,
                     Thunks& thunks) {
  if (source.size() == 0 || IsSamePlace(source, target)) return;
  proto::Thunk& thunk = *thunks.Add();
  thunk.set_name(name);
  thunk.mutable_copy();
  *thunk.add_inputs() = source;
  *thunk.add_outputs() = target;
}

// Reductions and windows say most about a kernel, and after them what it ends with.
void ListSources(const Instruction& op, std::vector<std::string>& sources) {
  if (!op.Is(Opcode::kFusion)) return sources.push_back(op.source);
  std::vector<Instruction*> parts = op.callees[0]->instructions();
  std::ranges::reverse(parts);
  std::ranges::stable_partition(parts, [](const Instruction* part) {
    return part->kind() == OpKind::kReduction || part->kind() == OpKind::kWindow;
  });
  for (const Instruction* part : parts) {
    if (!part->Is(Opcode::kParameter) && !part->Is(Opcode::kConstant)) ListSources(*part, sources);
  }
}

void SetSources(const Instruction& op, proto::Thunk& thunk) {
  std::vector<std::string> sources;
  ListSources(op, sources);
  absl::flat_hash_set<std::string_view> seen = {""};
  for (const std::string& source : sources) {
    if (seen.insert(source).second) thunk.add_sources(source);
  }
}

class ThunkEmitter {
 public:
  ThunkEmitter(const Implementations& chosen, proto::Executable& executable)
      : chosen_(chosen), executable_(executable) {}

  // Nested computations come first, since their buffers decide what their caller needs. Returns
  // the size of the arena.
  int64_t Emit(const Computation& computation, Thunks& thunks, bool is_loop_body = false) {
    const AliasAnalysis analysis(computation, is_loop_body);
    std::vector<proto::Thunk> configured;
    std::vector<StepNeeds> needs;
    for (const Step& step : analysis.steps) {
      proto::Thunk& thunk = configured.emplace_back();
      needs.push_back({Configure(step, thunk), chosen_.stream_of.contains(step.op)});
      thunk.set_name(step.op->name);
      SetSources(*step.op, thunk);
      if (needs.back().runs_aside) thunk.set_stream(chosen_.stream_of.at(step.op));
    }
    const BufferAssignment buffers =
        AssignBuffers(computation, analysis, needs, *executable_.mutable_constants());
    for (size_t i = 0; i < configured.size(); ++i) {
      const Step& step = analysis.steps[i];
      proto::Thunk& thunk = configured[i];
      Connect(step, buffers, buffers.scratch[i], thunk);
      for (const auto& [kind, output, input] : step.aliases) {
        if (kind == Alias::Kind::kOverwrites) continue;
        CopyUnlessThere(step.op->name + ".copy", thunk.inputs(input), thunk.outputs(output),
                        thunks);
        if (kind == Alias::Kind::kUpdates) *thunk.mutable_inputs(input) = thunk.outputs(output);
      }
      thunks.Add(std::move(thunk));
    }
    // Some results are arguments, constants, or repeats of another result.
    for (int i = 0; i < std::ssize(analysis.results); ++i) {
      const BufferSlice& result = buffers.arrays[analysis.results[i]];
      if (is_loop_body && IsSamePlace(result, WholeArray(BufferSlice::ARGUMENT, i, 0))) continue;
      CopyUnlessThere(absl::StrCat("out", i), result,
                      WholeArray(BufferSlice::RESULT, i, result.size()), thunks);
    }
    return buffers.arena_bytes;
  }

 private:
  // These return the step's bytes of scratch.
  int64_t Configure(const Step& step, proto::Thunk& thunk) {
    const Instruction& op = *step.op;
    if (op.Is(Opcode::kWhile)) return ConfigureLoop(step, *thunk.mutable_loop());
    if (op.Is(Opcode::kConditional)) return ConfigureConditional(op, *thunk.mutable_conditional());
    if (op.kind() == OpKind::kLibrary) {
      thunk = chosen_.library_call_of.at(&op);
      thunk.clear_inputs();
      thunk.clear_outputs();
      return 0;
    }
    thunk.mutable_kernel()->set_kernel(chosen_.kernel_of.at(&op));
    return chosen_.kernels[chosen_.kernel_of.at(&op)].scratch_bytes;
  }

  int64_t ConfigureLoop(const Step& step, proto::WhileThunk& loop) {
    const Instruction& op = *step.op;
    int64_t scratch_bytes = Emit(*op.callees[0], *loop.mutable_body(), /*is_loop_body=*/true);
    const auto reserve = [&](int64_t bytes) {
      return std::exchange(scratch_bytes, scratch_bytes + RoundUp(bytes, kBufferAlignment));
    };
    if (const auto* trips = std::get_if<TripCount>(&op.attributes)) {
      loop.set_trip_count(trips->value);
    } else {
      scratch_bytes = std::max(scratch_bytes, Emit(*op.callees[1], *loop.mutable_condition()));
      loop.set_predicate_offset(reserve(1));
    }
    const std::vector<Shape> state = op.shape.Leaves();
    std::vector<bool> stays(state.size());
    for (const Alias& alias : step.aliases) stays[alias.output] = true;
    for (size_t i = 0; i < state.size(); ++i)
      loop.add_spare_offsets(stays[i] ? -1 : reserve(state[i].bytes()));
    return scratch_bytes;
  }

  int64_t ConfigureConditional(const Instruction& op, proto::ConditionalThunk& conditional) {
    int64_t scratch_bytes = 0;
    size_t inputs = 0;
    for (size_t i = 0; i < op.callees.size(); ++i) {
      proto::ConditionalThunk::Branch& branch = *conditional.add_branches();
      inputs += op.operand(i)->shape.Leaves().size();
      branch.set_first_input(static_cast<int>(inputs));
      scratch_bytes = std::max(scratch_bytes, Emit(*op.callees[i], *branch.mutable_thunks()));
    }
    return scratch_bytes;
  }

  void Connect(const Step& step, const BufferAssignment& buffers, const BufferSlice& scratch,
               proto::Thunk& thunk) {
    for (const BufferSlice& slice : buffers.SlicesOf(step.operands)) *thunk.add_inputs() = slice;
    for (const BufferSlice& slice : buffers.SlicesOf(step.outputs)) *thunk.add_outputs() = slice;
    const int64_t barrier_bytes =
        thunk.has_kernel() ? chosen_.kernels[thunk.kernel().kernel()].barrier_bytes : 0;
    if (barrier_bytes > 0 || step.op->kind() == OpKind::kControlFlow)
      *thunk.add_scratch() = scratch;
    if (barrier_bytes == 0) return;
    BufferSlice& barriers = *thunk.add_scratch() =
        WholeArray(BufferSlice::BARRIERS, 0, barrier_bytes);
    barriers.set_offset(executable_.barrier_bytes());
    executable_.set_barrier_bytes(barriers.offset() + barrier_bytes);
  }

  const Implementations& chosen_;
  proto::Executable& executable_;
};

}  // namespace

proto::Executable EmitThunks(const Computation& entry, absl::Span<const Donation> donations,
                             const Implementations& chosen, const std::string& arch) {
  proto::Executable executable;
  executable.set_arch(arch);
  for (const CompiledKernel& compiled : chosen.kernels) *executable.add_kernels() = compiled.kernel;
  for (const Instruction* parameter : entry.Parameters()) {
    for (const Shape& leaf : parameter->shape.Leaves()) *executable.add_arguments() = ToProto(leaf);
  }
  for (const Shape& leaf : entry.root()->shape.Leaves()) *executable.add_results() = ToProto(leaf);
  ThunkEmitter emitter(chosen, executable);
  executable.set_arena_bytes(emitter.Emit(entry, *executable.mutable_thunks()));

  for (const auto& [argument, result] : donations) {
    proto::DonatedArgument& donation = *executable.add_donations();
    donation.set_argument(static_cast<int>(argument));
    donation.set_result(static_cast<int>(result));
  }
  std::vector<const Computation*> bodies(chosen.kernels.size());
  for (const auto& [fusion, kernel] : chosen.kernel_of) bodies[kernel] = fusion->callees[0];
  ProtectDonatedArguments(executable, [&](const proto::Thunk& thunk, int output, int input) {
    return thunk.has_copy() ||
           (thunk.has_kernel() && ToleratesAlias(*bodies[thunk.kernel().kernel()], output, input));
  });
  OrderAcrossStreams(executable);
  return executable;
}

proto::Executable EmitAlone(const Instruction& fusion, const CompiledKernel& kernel,
                            const std::string& arch) {
  Computation alone("alone");
  Instruction call = fusion;
  for (int64_t i = 0; i < std::ssize(call.operands); ++i) {
    call.operands[i] =
        alone.Append({Opcode::kParameter, fusion.operand(i)->shape, {}, Position{i}});
  }
  alone.set_root(alone.Append(std::move(call)));
  proto::Executable executable = EmitThunks(alone, {}, {{kernel}, {{alone.root(), 0}}}, arch);
  executable.set_name(fusion.name);
  return executable;
}

}  // namespace fusor

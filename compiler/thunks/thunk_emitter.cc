#include "compiler/thunks/thunk_emitter.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "compiler/backends/programs.h"
#include "compiler/buffers/buffer_assignment.h"
#include "compiler/thunks/hazards.h"
#include "compiler/thunks/signature.h"
#include "ir/serialization/shape_proto.h"
#include "runtime/device.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using proto::BufferSlice;
using Step = AliasAnalysis::Step;

bool IsSamePlace(const BufferSlice& a, const BufferSlice& b) {
  return a.space() == b.space() && a.index() == b.index() && a.offset() == b.offset();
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
  sources.push_back(op.source);
  if (!op.Is(Opcode::kFusion)) return;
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
      : chosen_(chosen), executable_(executable) {
    for (const proto::Executable& program : chosen.programs)
      programs_.emplace_back(program, executable);
  }

  // Nested computations come first, since their buffers decide what their caller needs. Returns
  // the size of the arena.
  int64_t Emit(const Computation& computation, Thunks& thunks, bool is_loop_body = false) {
    const AliasAnalysis analysis(computation, is_loop_body);
    std::vector<proto::Thunk> control_flow;
    std::vector<StepNeeds> needs;
    for (const Step& step : analysis.steps)
      needs.push_back(
          {Configure(step, control_flow.emplace_back()), chosen_.stream_of.contains(step.op)});
    const BufferAssignment buffers =
        AssignBuffers(computation, analysis, needs, *executable_.mutable_constants());
    for (size_t i = 0; i < analysis.steps.size(); ++i) {
      const Step& step = analysis.steps[i];
      Slices inputs = buffers.SlicesOf(step.operands);
      const Slices outputs = buffers.SlicesOf(step.outputs);
      for (const auto& [kind, output, input] : step.aliases) {
        if (kind == Alias::Kind::kOverwrites) continue;
        CopyUnlessThere(step.op->name + ".copy", inputs[input], outputs[output], thunks);
        if (kind == Alias::Kind::kUpdates) inputs[input] = outputs[output];
      }
      Append(*step.op,
             step.op->Is(Opcode::kFusion)
                 ? ProgramOf(step).Call(inputs, outputs, buffers.scratch[i])
                 : Connect(std::move(control_flow[i]), inputs, outputs, buffers.scratch[i]),
             thunks);
    }
    // Some results are arguments, constants, or repeats of another result.
    for (int i = 0; i < std::ssize(analysis.results); ++i) {
      const BufferSlice& result = buffers.arrays[analysis.results[i]];
      if (is_loop_body && IsSamePlace(result, SliceAt(BufferSlice::ARGUMENT, i, 0))) continue;
      CopyUnlessThere(absl::StrCat("out", i), result,
                      SliceAt(BufferSlice::RESULT, i, result.size()), thunks);
    }
    return buffers.arena_bytes;
  }

 private:
  const Subprogram& ProgramOf(const Step& step) const {
    return programs_[chosen_.program_of.at(step.op)];
  }

  // These return the step's bytes of scratch.
  int64_t Configure(const Step& step, proto::Thunk& thunk) {
    const Instruction& op = *step.op;
    if (op.Is(Opcode::kWhile)) return ConfigureLoop(step, *thunk.mutable_loop());
    if (op.Is(Opcode::kConditional)) return ConfigureConditional(op, *thunk.mutable_conditional());
    if (op.Is(Opcode::kCallback)) return ConfigureCallback(op, *thunk.mutable_callback());
    return ProgramOf(step).scratch_bytes();
  }

  static int64_t ConfigureCallback(const Instruction& op, proto::CallbackThunk& thunk) {
    const auto& [name, arguments, results] = op.get<Callback>();
    thunk.set_name(name);
    for (const Shape& shape : arguments) *thunk.add_arguments() = ToProto(shape);
    for (const Shape& shape : results) *thunk.add_results() = ToProto(shape);
    return 0;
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

  static Thunks Connect(proto::Thunk thunk, const Slices& inputs, const Slices& outputs,
                        const BufferSlice& scratch) {
    thunk.mutable_inputs()->Assign(inputs.begin(), inputs.end());
    thunk.mutable_outputs()->Assign(outputs.begin(), outputs.end());
    *thunk.add_scratch() = scratch;
    Thunks alone;
    alone.Add(std::move(thunk));
    return alone;
  }

  void Append(const Instruction& op, Thunks own, Thunks& thunks) const {
    for (int i = 0; i < own.size(); ++i) {
      own[i].set_name(i == 0 ? op.name : absl::StrCat(op.name, "/", i));
      own[i].clear_sources();
      SetSources(op, own[i]);
      if (chosen_.stream_of.contains(&op)) own[i].set_stream(chosen_.stream_of.at(&op));
      thunks.Add(std::move(own[i]));
    }
  }

  const Implementations& chosen_;
  proto::Executable& executable_;
  std::vector<Subprogram> programs_;
};

// Whether the step that writes that array would be right if it lay where `input` does.
bool MayComputeInPlace(const AliasAnalysis& flow, int array, int input) {
  const int first = flow.arrays[array].buffer;
  if (flow.arrays[first].writer == AliasAnalysis::kNone) return false;
  const AliasAnalysis::Step& step = flow.steps[flow.arrays[first].writer];
  if (!step.op->Is(Opcode::kFusion) || std::holds_alternative<LibraryCall>(step.op->attributes))
    return false;
  const auto output = static_cast<int>(absl::c_find(step.outputs, first) - step.outputs.begin());
  for (int i = 0; i < std::ssize(step.operands); ++i) {
    if (flow.arrays[step.operands[i]].buffer == input &&
        !ToleratesAlias(*step.op->callees[0], output, i))
      return false;
  }
  return true;
}

}  // namespace

proto::Executable EmitThunks(const Computation& entry, absl::Span<const Donation> donations,
                             const Implementations& chosen, const std::string& arch) {
  proto::Executable executable;
  executable.set_arch(arch);
  Signature(entry).WriteTo(executable);
  ThunkEmitter emitter(chosen, executable);
  executable.set_arena_bytes(emitter.Emit(entry, *executable.mutable_thunks()));

  for (const auto& [argument, result] : donations) {
    proto::DonatedArgument& donation = *executable.add_donations();
    donation.set_argument(static_cast<int>(argument));
    donation.set_result(static_cast<int>(result));
  }
  const AliasAnalysis flow(entry);
  ProtectDonatedArguments(executable, [&](const proto::Thunk& thunk, const auto& donation) {
    return thunk.has_copy() ||
           (thunk.has_kernel() && MayComputeInPlace(flow, flow.results[donation.result()],
                                                    flow.arguments[donation.argument()]));
  });
  OrderAcrossStreams(executable);
  return executable;
}

std::string_view InstructionNameOf(const proto::Thunk& thunk) {
  return std::string_view(thunk.name()).substr(0, thunk.name().find('/'));
}

}  // namespace fusor

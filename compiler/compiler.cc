#include "compiler/compiler.h"

#include "compiler/backends/costs.h"
#include "compiler/optimize.h"
#include "compiler/schedule/streams.h"
#include "compiler/steps.h"
#include "compiler/thunks/early_launches.h"
#include "compiler/thunks/signature.h"
#include "compiler/thunks/thunk_emitter.h"
#include "compiler/work.h"
#include "support/status.h"

namespace fusor {
namespace {

int64_t DeviceBytes(const Computation& entry, const proto::Executable& program) {
  int64_t bytes = program.arena_bytes();
  for (const Instruction* array : Joined(entry.Parameters(), {entry.root()})) {
    for (const Shape& leaf : array->shape.Leaves()) bytes += leaf.bytes();
  }
  return bytes;
}

// Emits the module's thunks on one stream or on several, whichever is better.
absl::StatusOr<proto::Executable> Link(const Module& module, CompiledSteps steps,
                                       const DeviceDescription& device, Tuner& tuner) {
  const auto emit = [&] {
    proto::Executable program =
        EmitThunks(module.entry(), module.donations(), steps.chosen, device.arch);
    AllowEarlyLaunches(program, EarlyLaunchUs(device));
    program.set_name(module.name());
    program.mutable_notes()->Assign(module.notes().begin(), module.notes().end());
    program.mutable_notes()->Add(steps.notes.begin(), steps.notes.end());
    return program;
  };
  proto::Executable serial = emit();
  steps.chosen.stream_of = AssignStreams(AliasAnalysis(module.entry()), [&](const Instruction& op) {
    return steps.costs[steps.chosen.program_of.at(&op)];
  });
  if (steps.chosen.stream_of.empty()) return serial;
  // Streams keep more arrays alive, and each percent of memory has to buy three of time.
  proto::Executable parallel = emit();
  const double growth = static_cast<double>(parallel.arena_bytes() - serial.arena_bytes()) /
                        static_cast<double>(DeviceBytes(module.entry(), serial) + (1 << 20));
  std::vector<Contender> contenders;
  contenders.push_back({.description = "several streams",
                        .program = std::move(parallel),
                        .time_weight = 1 + 3 * growth});
  contenders.push_back({"one stream", std::move(serial)});
  constexpr double kExpectedGain = 1.1;
  if (contenders[0].time_weight > kExpectedGain) std::swap(contenders[0], contenders[1]);
  ASSIGN_OR_RETURN(Contender winner, tuner.Choose(std::move(contenders)));
  return std::move(winner.program);
}

}  // namespace

absl::StatusOr<proto::Executable> Compile(Module& module, const CompileOptions& options,
                                          Tuner& tuner, Stage stage) {
  const Signature signature(module.entry());
  RETURN_IF_ERROR(Optimize(module, options));
  ASSIGN_OR_RETURN(CompiledSteps steps, CompileSteps(module, {options, stage, Compile}, tuner));
  ASSIGN_OR_RETURN(proto::Executable program,
                   Link(module, std::move(steps), options.device, tuner));
  signature.WriteTo(program);
  CountWork(module, program);
  return program;
}

}  // namespace fusor

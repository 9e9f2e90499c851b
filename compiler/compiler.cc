#include "compiler/compiler.h"

#include <cmath>
#include <future>

#include "absl/strings/str_format.h"
#include "compiler/backends/costs.h"
#include "compiler/optimize.h"
#include "compiler/schedule/streams.h"
#include "compiler/thunks/thunk_emitter.h"
#include "ir/text/printer.h"
#include "support/parallel.h"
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

// Everything after the HLO passes.
class Backend {
 public:
  Backend(const Module& module, const CompileOptions& options, Tuner& tuner)
      : module_(module), options_(options), tuner_(tuner) {}

  absl::StatusOr<proto::Executable> Run(Stage stage) && {
    FindWork();
    RETURN_IF_ERROR(PlanKernels());
    tuner_.Narrow(absl::MakeSpan(choices_));
    // The device times library calls while the host compiles.
    std::future<void> compiling = std::async(std::launch::async, [&] { CompileCandidates(stage); });
    RETURN_IF_ERROR(ChooseLibraryCalls());
    compiling.get();
    RETURN_IF_ERROR(ChooseKernels());
    return ChooseStreams();
  }

 private:
  struct Finalist {
    CompiledKernel compiled;
    double estimated_us;
  };

  // Identical fusions share one kernel.
  void FindWork() {
    absl::flat_hash_map<std::string, int> kernel_with_text;
    for (const Computation* computation : module_.ScheduledComputations()) {
      for (const Instruction* op : computation->instructions()) {
        if (op->kind() == OpKind::kLibrary) library_calls_.push_back(op);
        if (!op->Is(Opcode::kFusion)) continue;
        const auto [entry, is_new] =
            kernel_with_text.try_emplace(ToCanonicalString(*op->callees[0]), choices_.size());
        if (is_new) choices_.push_back({op});
        ++choices_[chosen_.kernel_of[op] = entry->second].uses;
      }
    }
  }

  absl::Status PlanKernels() {
    std::vector<absl::StatusOr<std::vector<Candidate>>> plans(choices_.size());
    ParallelFor(std::ssize(choices_), [&](int64_t i) {
      if (options_.is_cancelled()) return;
      const FusionView view = FusionView::Of(*choices_[i].fusion->callees[0]);
      plans[i] = At("instruction " + view.outputs[0]->name, PlanKernel(view, options_.device));
    });
    RETURN_IF_ERROR(options_.CheckCancelled());
    for (size_t i = 0; i < plans.size(); ++i) {
      ASSIGN_OR_RETURN(choices_[i].candidates, std::move(plans[i]));
    }
    return absl::OkStatus();
  }

  void CompileCandidates(Stage stage) {
    std::vector<std::pair<const Instruction*, const KernelPlan*>> jobs;
    for (const KernelChoice& choice : choices_) {
      for (const Candidate& candidate : choice.candidates)
        jobs.emplace_back(choice.fusion, &candidate.plan);
    }
    compiled_.resize(jobs.size());
    ParallelFor(std::ssize(jobs), [&](int64_t i) {
      if (options_.is_cancelled()) return;
      options_.progress(absl::StrCat("compiling kernel ", i + 1, " of ", jobs.size()));
      const auto [fusion, plan] = jobs[i];
      compiled_[i] =
          At(fusion->name, CompileKernel(*fusion->callees[0], *plan, options_.device, stage));
    });
  }

  absl::Status ChooseLibraryCalls() {
    for (const Instruction* op : library_calls_) {
      RETURN_IF_ERROR(options_.CheckCancelled());
      ASSIGN_OR_RETURN(TimedCall timed, At(op->name, tuner_.ChooseLibraryCall(*op)));
      chosen_.library_call_of[op] = std::move(timed.call);
      costs_[op] = {std::isinf(timed.microseconds) ? MemoryUs(*op, options_.device)
                                                   : timed.microseconds};
    }
    return absl::OkStatus();
  }

  absl::Status ChooseKernels() {
    auto next = compiled_.begin();
    for (const KernelChoice& choice : choices_) {
      RETURN_IF_ERROR(options_.CheckCancelled());
      // A plan that does not compile is only one candidate fewer.
      std::vector<Finalist> finalists;
      absl::Status failure;
      for (const Candidate& candidate : choice.candidates) {
        failure.Update(next->status());
        if (next->ok()) finalists.push_back({std::move(**next), candidate.estimated_us});
        ++next;
      }
      if (finalists.empty()) return failure;
      ASSIGN_OR_RETURN(const size_t winner,
                       finalists.size() > 1 ? Race(choice, finalists) : size_t{0});
      chosen_.kernels.push_back(std::move(finalists[winner].compiled));
    }
    for (const auto& [fusion, number] : chosen_.kernel_of) {
      costs_[fusion] = {choices_[number].candidates[0].estimated_us,
                        chosen_.kernels[number].kernel.launch().cooperative()};
    }
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> Race(const KernelChoice& choice, const std::vector<Finalist>& finalists) {
    options_.progress(
        absl::StrCat("tuning kernel ", chosen_.kernels.size() + 1, " of ", choices_.size()));
    std::vector<Rival> rivals;
    rivals.reserve(finalists.size());
    for (const auto& [compiled, estimated_us] : finalists) {
      rivals.push_back(
          {absl::StrFormat("estimated %7.1f: %s", estimated_us, compiled.kernel.plan()),
           EmitAlone(*choice.fusion, compiled, options_.device.arch)});
    }
    return tuner_.Choose(rivals);
  }

  absl::StatusOr<proto::Executable> ChooseStreams() {
    const auto emit = [&] {
      proto::Executable program =
          EmitThunks(module_.entry(), module_.donations(), chosen_, options_.device.arch);
      program.set_name(module_.name());
      program.mutable_notes()->Assign(module_.notes().begin(), module_.notes().end());
      return program;
    };
    proto::Executable serial = emit();
    chosen_.stream_of = AssignStreams(AliasAnalysis(module_.entry()),
                                      [&](const Instruction& op) { return costs_.at(&op); });
    if (chosen_.stream_of.empty()) return serial;
    // Streams keep more arrays alive, and each percent of memory has to buy three of time.
    proto::Executable parallel = emit();
    const double growth = static_cast<double>(parallel.arena_bytes() - serial.arena_bytes()) /
                          static_cast<double>(DeviceBytes(module_.entry(), serial) + (1 << 20));
    std::array<Rival, 2> rivals = {{{"several streams", std::move(parallel), 1 + 3 * growth},
                                    {"one stream", std::move(serial)}}};
    constexpr double kExpectedGain = 1.1;
    if (rivals[0].handicap > kExpectedGain) std::swap(rivals[0], rivals[1]);
    ASSIGN_OR_RETURN(const size_t winner, tuner_.Choose(rivals));
    return std::move(rivals[winner].program);
  }

  const Module& module_;
  const CompileOptions& options_;
  Tuner& tuner_;
  std::vector<KernelChoice> choices_;
  Instructions library_calls_;
  // The candidates of each choice in turn.
  std::vector<absl::StatusOr<CompiledKernel>> compiled_;
  InstructionMap<StepCost> costs_;
  Implementations chosen_;
};

}  // namespace

absl::StatusOr<proto::Executable> Compile(Module& module, const CompileOptions& options,
                                          Tuner& tuner, Stage stage) {
  const ProductTimer timer = [&](const Instruction& product) -> absl::StatusOr<double> {
    RETURN_IF_ERROR(options.CheckCancelled());
    ASSIGN_OR_RETURN(const TimedCall timed, tuner.ChooseLibraryCall(product));
    return timed.microseconds;
  };
  RETURN_IF_ERROR(Optimize(module, options, tuner.times_library_calls() ? timer : nullptr));
  return Backend(module, options, tuner).Run(stage);
}

}  // namespace fusor

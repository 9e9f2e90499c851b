#include "compiler/tuning/autotuner.h"

#include <cfloat>
#include <cmath>
#include <optional>
#include <ranges>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "compiler/backends/costs.h"
#include "compiler/backends/library_thunks.h"
#include "runtime/timing/library_race.h"
#include "runtime/timing/stopwatch.h"
#include "support/status.h"

namespace fusor {
namespace {

// A whole module gets as many extra plans as this many kernels could use.
constexpr int kFullyTunedKernels = 16;

// A kernel this short has nothing to gain.
double MostlyLaunchUs(const Device& device) { return 2.5 * device.description().launch_us; }

bool IsLeftToTheUser(const Instruction& op) {
  return op.Is(Opcode::kCudnnConvolution) && op.get<CudnnConvolution>().choice != EngineChoice{};
}

// Enough for any fast kernel, and never much beside the arrays themselves.
int64_t ScratchLimit(const proto::Thunk& call) {
  int64_t bytes = call.outputs(0).size();
  for (const proto::BufferSlice& input : call.inputs()) bytes += input.size();
  return std::max<int64_t>(bytes, 64 << 20);
}

}  // namespace

void Autotuner::Narrow(absl::Span<KernelChoice> choices) {
  // Each plan goes to the kernel with the most time for each plan that it already has.
  std::vector<int> counts(choices.size(), 1);
  const auto claim = [&](size_t i) {
    const std::vector<Candidate>& ranked = choices[i].candidates;
    const bool wants_more = counts[i] < std::min<int64_t>(candidates_, std::ssize(ranked)) &&
                            ranked[0].estimated_us >= MostlyLaunchUs(device_);
    return wants_more ? choices[i].uses * ranked[0].estimated_us / counts[i] : 0;
  };
  for (int left = kFullyTunedKernels * candidates_; left > 0 && !choices.empty(); --left) {
    const size_t neediest =
        std::ranges::max(std::views::iota(size_t{0}, choices.size()), {}, claim);
    if (claim(neediest) == 0) break;
    ++counts[neediest];
  }
  for (size_t i = 0; i < choices.size(); ++i)
    choices[i].candidates = Shortlist(choices[i].candidates, counts[i]);
}

absl::StatusOr<size_t> Autotuner::Choose(absl::Span<const Rival> rivals) {
  std::optional<Stopwatch> watch;
  const auto measure = [&](const proto::Executable& program) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(Executable executable, Executable::Load(device_, program));
    if (!watch) {
      ASSIGN_OR_RETURN(watch, Stopwatch::Create(device_, executable.argument_shapes(),
                                                executable.result_shapes()));
    }
    return watch->Microseconds(executable, 3);
  };
  std::vector<double> times;
  absl::Status failure;
  for (const auto& [description, program, handicap] : rivals) {
    const absl::StatusOr<double> time = At(description, measure(program));
    failure.Update(time.status());
    // One that cannot run here is out. One that there was no room to measure beats only those.
    times.push_back(time.ok()                                  ? *time * handicap
                    : absl::IsResourceExhausted(time.status()) ? DBL_MAX
                                                               : INFINITY);
    if (log_ == nullptr) continue;
    *log_ << program.name() << ": "
          << (time.ok() ? absl::StrFormat("%7.1f us, %s", *time, description)
                        : std::string(time.status().message()))
          << "\n";
  }
  const auto fastest = absl::c_min_element(times);
  if (std::isinf(*fastest)) return failure;
  return fastest - times.begin();
}

absl::StatusOr<TimedCall> Autotuner::ChooseLibraryCall(const Instruction& op) {
  const std::vector<proto::Thunk> calls = LibraryCallsFor(op);
  const TimedCall untimed = {calls[0], INFINITY};
  if (!IsProduct(calls[0]) || IsLeftToTheUser(op)) return untimed;
  const auto [known, is_new] = timed_calls_.try_emplace(ProductKey(calls.back()), untimed);
  if (!is_new) return known->second;
  for (const proto::Thunk& call : calls) {
    // If none runs, the first is left to explain why when the executable loads.
    const absl::StatusOr<TimedCall> timed = Race(call);
    if (timed.ok() && timed->microseconds < known->second.microseconds) known->second = *timed;
    if (known->second.microseconds < MostlyLaunchUs(device_)) break;
    if (!timed.ok() && log_ != nullptr)
      *log_ << op.name << ": " << timed.status().message() << "\n";
  }
  return known->second;
}

absl::StatusOr<TimedCall> Autotuner::Race(proto::Thunk call) {
  ASSIGN_OR_RETURN(std::vector<LibraryKernel> kernels, libraries_.Find(call, candidates_ / 2));
  const int64_t limit =
      std::max(ScratchLimit(call),
               std::ranges::min(kernels, {}, &LibraryKernel::scratch_bytes).scratch_bytes);
  std::erase_if(kernels, [&](const LibraryKernel& kernel) { return kernel.scratch_bytes > limit; });
  ASSIGN_OR_RETURN(const RaceWinner winner, RaceKernels(device_, call, kernels, log_));
  call.set_library_rank(kernels[winner.index].rank);
  return TimedCall{call, winner.microseconds};
}

}  // namespace fusor

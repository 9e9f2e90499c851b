#include "compiler/tuning/autotuner.h"

#include <ranges>

#include "compiler/backends/costs.h"
#include "compiler/tuning/race.h"
#include "compiler/tuning/shortlist.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum LibrarySearch;

// A whole module gets as many extra plans as this many kernels could use.
constexpr int kFullyTunedKernels = 16;
constexpr int kCandidatesForEachRival = 5;
constexpr int kTimedOnRequest = 10;
// Over all the uses of a kernel that is mostly its launch.
constexpr double kShortKernelsWorthTuningUs = 500;

// Leaves those whose scratch is enough for any fast kernel, and never much beside the arrays.
void LimitScratch(const proto::Thunk& call, std::vector<LibraryKernel>& kernels) {
  int64_t arrays = call.outputs(0).size();
  for (const proto::BufferSlice& input : call.inputs()) arrays += input.size();
  const int64_t least = std::ranges::min(kernels, {}, &LibraryKernel::scratch_bytes).scratch_bytes;
  const int64_t limit = std::max({arrays, int64_t{64} << 20, least});
  std::erase_if(kernels, [&](const LibraryKernel& kernel) { return kernel.scratch_bytes > limit; });
}

// The kernels of its library that are worth timing.
absl::StatusOr<std::vector<LibraryKernel>> KernelsOf(Contender& contender, int candidates,
                                                     Libraries& libraries) {
  if (contender.search == kNoLibrary) return std::vector<LibraryKernel>();
  const proto::Thunk& call = contender.call();
  const int most = contender.search == kRequested ? kTimedOnRequest
                   : contender.search == kWide    ? candidates + candidates / 2
                   : contender.search == kTuned   ? std::max(candidates / 2, 1)
                                                  : 1;
  ASSIGN_OR_RETURN(std::vector<LibraryKernel> kernels, libraries.Find(call.library(), most));
  if (contender.search == kTuned) LimitScratch(call, kernels);
  return kernels;
}

// One that there was no room to time beats only those that cannot run.
double ScoreOf(const Contender& contender) {
  return contender.microseconds.value_or(INFINITY) * contender.time_weight;
}

}  // namespace

void Autotuner::Narrow(absl::Span<Choice> choices) {
  if (candidates_ < 2) return Tuner::Narrow(choices);
  // Each plan goes to the kernel with the most time for each plan that it already has.
  std::vector<int> counts(choices.size(), 1);
  const auto claim = [&](size_t i) {
    const std::vector<Candidate>& ranked = choices[i].candidates;
    const double total_us = choices[i].uses * ranked[0].estimated_us;
    const bool wants_more = !choices[i].CallsLibrary() &&
                            counts[i] < std::min<int64_t>(candidates_, std::ssize(ranked)) &&
                            (ranked[0].estimated_us >= MostlyLaunchUs(device_.description()) ||
                             total_us >= kShortKernelsWorthTuningUs);
    return wants_more ? total_us / counts[i] : 0;
  };
  for (int left = kFullyTunedKernels * candidates_; left > 0 && !choices.empty(); --left) {
    const size_t neediest =
        std::ranges::max(std::views::iota(size_t{0}, choices.size()), {}, claim);
    if (claim(neediest) == 0) break;
    ++counts[neediest];
  }
  for (size_t i = 0; i < choices.size(); ++i) {
    if (choices[i].CallsLibrary()) {
      choices[i].rivals = Shortlist(choices[i].rivals, candidates_ / kCandidatesForEachRival);
    } else {
      choices[i].candidates = Shortlist(choices[i].candidates, counts[i]);
    }
  }
}

absl::StatusOr<Contender> Autotuner::Choose(std::vector<Contender> contenders) {
  const LibrarySearch search = contenders[0].search;
  // A product has many kernels to try, and they are often short.
  const bool is_product = absl::c_any_of(contenders, [](const Contender& each) {
    return each.search != kNoLibrary ||
           (each.program.thunks_size() == 1 && each.program.thunks(0).arithmetic_us() > 0);
  });
  const bool is_timed =
      search == kRequested ||
      (candidates_ >= 2 && ((is_product && search != kFirst) || contenders.size() > 1));
  Race race(device_, libraries_, is_product ? Stopwatch::Cache::kWarm : Stopwatch::Cache::kCold,
            log_);
  const auto enter = [&](Contender& contender) -> absl::Status {
    if (contender.microseconds) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto kernels, KernelsOf(contender, candidates_, libraries_));
    return is_timed ? race.Run(contender, kernels) : absl::OkStatus();
  };
  std::optional<Contender> best;
  absl::Status failure;
  for (Contender& contender : contenders) {
    const absl::Status status = enter(contender);
    if (!status.ok() && log_ != nullptr)
      *log_ << contender.program.name() << ": " << contender.description << ": " << status.message()
            << "\n";
    if (status.ok() || (absl::IsResourceExhausted(status) && !contender.needs_trial)) {
      if (!best || ScoreOf(contender) < ScoreOf(*best)) best = std::move(contender);
      if (!is_timed) break;
      if (search != kNoLibrary && ScoreOf(*best) < MostlyLaunchUs(device_.description())) break;
    } else if (failure.ok() || absl::IsUnimplemented(failure)) {
      failure = status;
    }
  }
  if (!best) return failure;
  return *std::move(best);
}

}  // namespace fusor

#include "compiler/tuning/race.h"

#include <map>

#include "absl/strings/str_format.h"
#include "support/status.h"

namespace fusor {

absl::StatusOr<Executable> Race::Load(const proto::Executable& program) {
  ASSIGN_OR_RETURN(Executable executable,
                   Executable::Load(device_, program, Executable::Scratch::kOwn, &libraries_));
  if (!watch_) {
    ASSIGN_OR_RETURN(watch_, Stopwatch::Create(device_, executable.argument_shapes(),
                                               executable.result_shapes(), cache_));
  }
  return executable;
}

absl::StatusOr<double> Race::Time(const proto::Executable& program) {
  ASSIGN_OR_RETURN(Executable executable, Load(program));
  ASSIGN_OR_RETURN(const double time, watch_->Microseconds(executable, 3, best_us_));
  best_us_ = std::min(best_us_, time);
  return time;
}

absl::Status Race::RunKernels(Contender& contender, absl::Span<const LibraryKernel> kernels) {
  Contender copy = contender;
  proto::Executable& trial = copy.program;
  proto::LibraryThunk& call = *copy.call().mutable_library();
  std::multimap<double, int> ranks_by_time;
  absl::Status failure;
  for (const LibraryKernel& kernel : kernels) {
    call.set_rank(kernel.rank);
    const absl::StatusOr<double> time = Time(trial);
    failure.Update(time.status());
    if (!time.ok()) continue;
    ranks_by_time.emplace(*time, kernel.rank);
    if (log_ == nullptr) continue;
    *log_ << absl::StrFormat("%s: algorithm %d: %.1f us, %d bytes of scratch, %s\n", trial.name(),
                             kernel.algorithm, *time, kernel.scratch_bytes, contender.description);
  }
  for (const auto& [time, rank] : ranks_by_time) {
    call.set_rank(rank);
    if (contender.needs_trial) {
      ASSIGN_OR_RETURN(Executable executable, Load(trial));
      ASSIGN_OR_RETURN(const bool keeps_nan, watch_->KeepsNan(executable));
      if (!keeps_nan) continue;
    }
    contender.program = std::move(trial);
    contender.microseconds = time;
    return absl::OkStatus();
  }
  return failure.ok() ? Unimplemented("its kernels lose NaNs") : failure;
}

absl::Status Race::Run(Contender& contender, absl::Span<const LibraryKernel> kernels) {
  if (!kernels.empty()) return RunKernels(contender, kernels);
  ASSIGN_OR_RETURN(contender.microseconds, Time(contender.program));
  if (log_ != nullptr) {
    *log_ << absl::StrFormat("%s: %7.1f us, %s\n", contender.program.name(),
                             *contender.microseconds, contender.description);
  }
  return absl::OkStatus();
}

}  // namespace fusor

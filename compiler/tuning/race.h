#pragma once

#include <ostream>

#include "compiler/tuning/tuner.h"
#include "runtime/timing/stopwatch.h"

namespace fusor {

// Times programs of one signature on the same random inputs.
class Race {
 public:
  // `log`, if not null, gets a line for each run.
  Race(Device& device, Libraries& libraries, Stopwatch::Cache cache, std::ostream* log)
      : device_(device), libraries_(libraries), cache_(cache), log_(log) {}

  // Sets its time. If it has a library's `kernels` to choose from, it takes the fastest sound one.
  absl::Status Run(Contender& contender, absl::Span<const LibraryKernel> kernels);

 private:
  absl::StatusOr<Executable> Load(const proto::Executable& program);
  absl::StatusOr<double> Time(const proto::Executable& program);
  absl::Status RunKernels(Contender& contender, absl::Span<const LibraryKernel> kernels);

  Device& device_;
  Libraries& libraries_;
  Stopwatch::Cache cache_;
  std::ostream* log_;
  std::optional<Stopwatch> watch_;
  double best_us_ = INFINITY;
};

}  // namespace fusor

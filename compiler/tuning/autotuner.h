#pragma once

#include <map>
#include <ostream>
#include <string>

#include "compiler/tuning/tuner.h"
#include "runtime/libraries/libraries.h"

namespace fusor {

// Chooses by timing on a GPU, which must outlive it.
class Autotuner : public Tuner {
 public:
  // It times up to `candidates` plans of a kernel, and fewer where a module has many kernels.
  // `log`, if not null, gets a line for each thing that is timed.
  Autotuner(Device& device, int candidates, std::ostream* log)
      : device_(device), candidates_(candidates), log_(log) {}

  void Narrow(absl::Span<KernelChoice> choices) override;
  absl::StatusOr<size_t> Choose(absl::Span<const Rival> rivals) override;
  absl::StatusOr<TimedCall> ChooseLibraryCall(const Instruction& op) override;
  bool times_library_calls() const override { return true; }

 private:
  absl::StatusOr<TimedCall> Race(proto::Thunk call);

  Device& device_;
  int candidates_;
  std::ostream* log_;
  Libraries libraries_;
  std::map<std::string, TimedCall> timed_calls_;
};

}  // namespace fusor

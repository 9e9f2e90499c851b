#pragma once

#include <ostream>

#include "compiler/tuning/tuner.h"
#include "runtime/libraries/libraries.h"

namespace fusor {

// Chooses by timing on a device, which must outlive it.
class Autotuner : public Tuner {
 public:
  // It times up to `candidates` plans of a kernel, and fewer where a module has many kernels. Below
  // 2 it goes by estimates, and only asks the libraries whether they have kernels. `log`, if not
  // null, gets a line for each thing that is timed.
  Autotuner(Device& device, int candidates, std::ostream* log)
      : device_(device), candidates_(candidates), log_(log), libraries_(device.description()) {}
  // The trials' arrays can take gigabytes, which a framework's allocator could not reach.
  ~Autotuner() override { device_.ReleaseUnusedMemory().IgnoreError(); }

  void Narrow(absl::Span<Choice> choices) override;
  absl::StatusOr<Contender> Choose(std::vector<Contender> contenders) override;

 private:
  Device& device_;
  int candidates_;
  std::ostream* log_;
  Libraries libraries_;
};

}  // namespace fusor

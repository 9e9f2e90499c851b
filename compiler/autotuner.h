#pragma once

#include <ostream>
#include <string>

#include "compiler/compiler.h"
#include "runtime/device.h"

namespace fusor {

struct AutotuneOptions {
  // How many plans to time for each kernel. Below 2 there is no tuning.
  int candidates = 12;
  // Where choices are remembered. Empty for nowhere.
  std::string cache_directory = DefaultCacheDirectory();
  // Gets a line for each plan that is timed.
  std::ostream* log = nullptr;

  static std::string DefaultCacheDirectory();
};

// Chooses by timing a shortlist on `device`, which must outlive the chooser. The host device gets
// no chooser, since its times say nothing of a GPU's.
PlanChooser Autotuner(Device& device, AutotuneOptions options);

}  // namespace fusor

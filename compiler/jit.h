// Compiling for a device that is at hand, with the autotuner and the disk cache.
#pragma once

#include <ostream>
#include <string>

#include "compiler/cache/disk_cache.h"
#include "compiler/options.h"
#include "ir/module.h"
#include "runtime/device.h"

namespace fusor {

struct AutotuneOptions {
  bool is_on() const { return candidates >= 2; }

  // The most plans to time for one kernel. Below 2 there is no tuning.
  int candidates = 12;
  // Where executables and their steps are kept. Empty for nowhere.
  std::string cache_directory = DiskCache::DefaultDirectory();
  // Gets a line for each plan that is timed.
  std::ostream* log = nullptr;
  int64_t cache_bytes = int64_t{1} << 30;
};

// `options` describe `device`. The host is never tuned on, since its times say nothing of a GPU's.
// A log or a dump directory asks to see the work, which is then done even if it is cached.
absl::StatusOr<proto::Executable> CompileFor(Device& device, Module& module, CompileOptions options,
                                             const AutotuneOptions& autotune);

}  // namespace fusor

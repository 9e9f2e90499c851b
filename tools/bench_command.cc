#include <iostream>

#include "absl/strings/str_format.h"
#include "ir/module_file.h"
#include "llvm/Support/JSON.h"
#include "runtime/stopwatch.h"
#include "support/status.h"
#include "tools/commands.h"

namespace fusor {

absl::Status BenchCommand(const Flags& flags) {
  constexpr int kBatches = 9;
  ASSIGN_OR_RETURN(ModuleFile file, LoadModuleFile(flags.module));
  Module& module = file.module;
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, OpenDevice(flags.device));
  ASSIGN_OR_RETURN(Executable executable, CompileAndLoad(module, *device, flags));
  ASSIGN_OR_RETURN(Stopwatch watch, Stopwatch::Create(*device, executable.argument_shapes(),
                                                      executable.result_shapes()));
  ASSIGN_OR_RETURN(const double time_us, watch.Microseconds(executable, kBatches));
  ASSIGN_OR_RETURN(const double copy_bytes_per_us, watch.CopyBytesPerMicrosecond());

  int64_t bytes = 0;
  for (const Shape& shape : executable.argument_shapes()) bytes += shape.bytes();
  for (const Shape& shape : executable.result_shapes()) bytes += shape.bytes();
  const double bytes_per_us = time_us > 0 ? static_cast<double>(bytes) / time_us : 0;
  const double floor_us = static_cast<double>(bytes) / copy_bytes_per_us;

  std::string report;
  if (flags.json) {
    llvm::raw_string_ostream(report)
        << llvm::json::Value(llvm::json::Object{{"module", module.name()},
                                                {"device", device->description().name},
                                                {"time_us", time_us},
                                                {"launches", executable.launches()},
                                                {"bytes", bytes},
                                                {"bytes_per_second", 1e6 * bytes_per_us},
                                                {"copy_bytes_per_second", 1e6 * copy_bytes_per_us},
                                                {"floor_us", floor_us}});
  } else {
    report = absl::StrFormat(
        "%s on %s\n  time       %.1f us (cold L2)\n  launches   %d\n"
        "  bandwidth  %.1f GB/s, %.0f%% of a copy's %.1f GB/s\n  floor      %.1f us for %d bytes",
        module.name(), device->description().name, time_us, executable.launches(),
        bytes_per_us / 1e3, 100 * bytes_per_us / copy_bytes_per_us, copy_bytes_per_us / 1e3,
        floor_us, bytes);
  }
  std::cout << report << "\n";
  return absl::OkStatus();
}

}  // namespace fusor

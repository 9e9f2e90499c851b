#include <iostream>

#include "absl/strings/str_format.h"
#include "runtime/timing/stopwatch.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/input.h"
#include "tools/profile.h"

namespace fusor {
namespace {

constexpr int kRepeats = 9;

std::string Serialize(llvm::json::Object object) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::json::Value(std::move(object)) << "\n";
  return text;
}

}  // namespace

absl::Status BenchCommand(const Flags& flags) {
  ASSIGN_OR_RETURN(Input input, Input::Read(flags.module));
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, OpenDevice(flags.device));
  ASSIGN_OR_RETURN(const proto::Executable program, input.ProgramFor(*device, flags));
  ASSIGN_OR_RETURN(Executable executable, At(flags.module, Executable::Load(*device, program)));
  ASSIGN_OR_RETURN(Stopwatch watch, Stopwatch::Create(*device, executable.argument_shapes(),
                                                      executable.result_shapes()));
  ASSIGN_OR_RETURN(const double time_us, watch.Microseconds(executable, kRepeats));
  ASSIGN_OR_RETURN(const double copy_bytes_per_us, watch.CopyBytesPerMicrosecond());
  std::optional<Profile> profile;
  if (flags.profile || !flags.trace_file.empty()) {
    ASSIGN_OR_RETURN(const auto times, watch.MicrosecondsOfThunks(executable, kRepeats));
    profile.emplace(program, executable, times, copy_bytes_per_us);
  }

  const int64_t bytes =
      TotalBytes(executable.argument_shapes()) + TotalBytes(executable.result_shapes());
  const double bytes_per_us = time_us > 0 ? static_cast<double>(bytes) / time_us : 0;
  const double floor_us = static_cast<double>(bytes) / copy_bytes_per_us;
  const int64_t memory_bytes = bytes + executable.own_bytes();
  if (flags.json) {
    llvm::json::Object report{{"module", program.name()},
                              {"device", device->description().name},
                              {"time_us", time_us},
                              {"launches", executable.launches()},
                              {"bytes", bytes},
                              {"bytes_per_second", 1e6 * bytes_per_us},
                              {"copy_bytes_per_second", 1e6 * copy_bytes_per_us},
                              {"floor_us", floor_us},
                              {"memory_bytes", memory_bytes}};
    if (profile && flags.profile) report["thunks"] = profile->Json();
    std::cout << Serialize(std::move(report));
  } else {
    std::cout << absl::StrFormat(
        "%s on %s\n  time       %.1f us (cold L2)\n  launches   %d\n"
        "  bandwidth  %.1f GB/s, %.0f%% of a copy's %.1f GB/s\n  floor      %.1f us for %d bytes\n"
        "  memory     %d bytes\n",
        program.name(), device->description().name, time_us, executable.launches(),
        bytes_per_us / 1e3, 100 * bytes_per_us / copy_bytes_per_us, copy_bytes_per_us / 1e3,
        floor_us, bytes, memory_bytes);
    if (profile && flags.profile) std::cout << "\n" << profile->Table();
  }
  return profile && !flags.trace_file.empty()
             ? WriteFile(flags.trace_file, Serialize(profile->Trace()))
             : absl::OkStatus();
}

}  // namespace fusor

// What the `fusor` command does, apart from reading its flags.
#pragma once

#include <memory>
#include <string>

#include "compiler/autotuner.h"
#include "runtime/executable.h"

namespace fusor {

struct Flags {
  CompileOptions For(const DeviceDescription& target) const {
    // A check has no tolerance for TF32.
    return {target, dnn, dump_directory, allow_tf32 && !check};
  }

  std::string module;
  std::string device = "auto";
  DnnRoute dnn = DnnRoute::kAuto;
  std::string dump_directory;
  bool allow_tf32 = true;
  AutotuneOptions autotune;

  // run
  std::string inputs;
  std::string outputs;
  bool check = false;
  // compile
  std::string emit = "thunks";
  std::string arch = "sm_90";
  std::string output_file;
  // bench
  bool json = false;
};

absl::Status RunCommand(const Flags& flags);
absl::Status CompileCommand(const Flags& flags);
absl::Status BenchCommand(const Flags& flags);

// "auto" takes the GPU if there is one, and says on standard error which it took.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const std::string& name);

// Compiles for `device`, tuning on it if it is a GPU, and loads the result.
absl::StatusOr<Executable> CompileAndLoad(Module& module, Device& device, const Flags& flags);

}  // namespace fusor

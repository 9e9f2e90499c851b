#include "tools/input.h"

#include <iostream>

#include "compiler/cache/stored_executable.h"
#include "ir/serialization/limits.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/host/host_device.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/progress_line.h"

namespace fusor {

absl::StatusOr<Input> Input::Read(const std::string& path, ElidedConstants elided) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxModuleBytes));
  ASSIGN_OR_RETURN(Source source, At(path, Parse(bytes, elided)));
  return Input{std::move(source)};
}

CompileOptions Input::Options(const DeviceDescription& target, const Flags& flags) const {
  // A check has no tolerance for TF32.
  CompileOptions options = Source::Options(target, flags.dnn, flags.allow_tf32 && !flags.check);
  options.fuses_epilogues = flags.autotune.is_on();
  options.dump_directory = flags.dump_directory;
  return options;
}

std::optional<proto::Executable> Input::StoredProgram(const CompileOptions& options,
                                                      const Flags& flags) const {
  if (!stored || !flags.dump_directory.empty()) return std::nullopt;
  absl::StatusOr<proto::Executable> program = Restore(*stored, options);
  if (program.ok()) return *std::move(program);
  std::cerr << flags.module << ": compiling again, because " << program.status().message() << "\n";
  return std::nullopt;
}

absl::StatusOr<proto::Executable> Input::ProgramFor(Device& device, const Flags& flags) {
  CompileOptions options = Options(device.description(), flags);
  if (auto program = StoredProgram(options, flags)) return *std::move(program);
  ProgressLine progress;
  if (flags.autotune.log == nullptr) options.progress = std::ref(progress);
  return At(flags.module, CompileFor(device, file.module, options, flags.autotune));
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const std::string& name) {
  if (name == "host") return OpenHostDevice();
  absl::StatusOr<std::unique_ptr<Device>> gpu = OpenCudaDevice();
  if (name == "cuda") return At("--device=cuda needs a GPU", std::move(gpu));
  if (!gpu.ok()) {
    std::cerr << "device: host (no GPU: " << gpu.status().message() << ")\n";
    return OpenHostDevice();
  }
  std::cerr << "device: cuda (" << (*gpu)->description().name << ")\n";
  return gpu;
}

}  // namespace fusor

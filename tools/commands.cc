#include "tools/commands.h"

#include <iostream>

#include "runtime/cuda/cuda_device.h"
#include "runtime/host/host_device.h"
#include "support/status.h"

namespace fusor {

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

absl::StatusOr<Executable> CompileAndLoad(Module& module, Device& device, const Flags& flags) {
  const CompileOptions options = flags.For(device.description());
  const PlanChooser tuner = Autotuner(device, flags.autotune);
  ASSIGN_OR_RETURN(const proto::Executable program,
                   At(flags.module, Compile(module, options, tuner)));
  return At(flags.module, Executable::Load(device, program, flags.autotune.log));
}

}  // namespace fusor

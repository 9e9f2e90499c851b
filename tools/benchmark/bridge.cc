// Lets the Python benchmark run Fusor in its own process, under the profiler that times the peers.
// It is no public interface.

#include <iostream>

#include "ir/module_file.h"
#include "runtime/cuda/cuda_device.h"
#include "support/status.h"
#include "tools/commands.h"

namespace fusor {
namespace {

absl::StatusOr<Executable> CompileBytes(std::string_view bytes, const Flags& flags) {
  static auto* const kDevice = new absl::StatusOr<std::unique_ptr<Device>>(OpenCudaDevice());
  RETURN_IF_ERROR(kDevice->status());
  ASSIGN_OR_RETURN(Module module, ParseModule(bytes));
  return CompileAndLoad(module, ***kDevice, flags);
}

bool Succeeded(const absl::Status& status) {
  if (!status.ok()) std::cerr << "fusor: " << status.message() << "\n";
  return status.ok();
}

}  // namespace

extern "C" {

// Returns null on an error, which it prints.
Executable* FusorBenchCompile(const char* bytes, size_t size, bool cudnn, int candidates,
                              bool verbose) {
  const Flags flags = {
      .module = "module",
      .dnn = cudnn ? DnnRoute::kCudnn : DnnRoute::kAuto,
      .autotune = {candidates, /*cache_directory=*/"", verbose ? &std::cerr : nullptr}};
  absl::StatusOr<Executable> executable = CompileBytes({bytes, size}, flags);
  return Succeeded(executable.status()) ? new Executable(*std::move(executable)) : nullptr;
}

// `arrays` holds the arguments and then the results.
bool FusorBenchEnqueue(Executable* executable, void* const* arrays, void* stream) {
  const size_t arguments = executable->argument_shapes().size();
  return Succeeded(executable->Enqueue(*BorrowCudaStream(stream), {arrays, arguments},
                                       {arrays + arguments, executable->result_shapes().size()}));
}

void FusorBenchFree(Executable* executable) { delete executable; }

}  // extern "C"

}  // namespace fusor

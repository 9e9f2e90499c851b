// Lets the Python benchmarks run Fusor in their own process, beside the peers. It is no public
// interface.

#include <iostream>

#include "compiler/jit.h"
#include "ir/module_file.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/executable.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::StatusOr<Executable> CompileBytes(std::string_view bytes, DnnRoute dnn,
                                        const AutotuneOptions& autotune) {
  static auto* const kDevice = new absl::StatusOr<std::unique_ptr<Device>>(OpenCudaDevice());
  RETURN_IF_ERROR(kDevice->status());
  Device& device = ***kDevice;
  ASSIGN_OR_RETURN(Module module, ParseModule(bytes));
  ASSIGN_OR_RETURN(const proto::Executable program,
                   CompileFor(device, module, {device.description(), dnn}, autotune));
  return Executable::Load(device, program, autotune.log);
}

bool Succeeded(const absl::Status& status) {
  if (!status.ok()) std::cerr << "fusor: " << status.message() << "\n";
  return status.ok();
}

}  // namespace

extern "C" {

// Returns null on an error, which it prints.
Executable* FusorBenchCompile(const char* bytes, size_t size, bool cudnn, int candidates,
                              const char* cache_directory, bool verbose) {
  absl::StatusOr<Executable> executable =
      CompileBytes({bytes, size}, cudnn ? DnnRoute::kCudnn : DnnRoute::kAuto,
                   {candidates, cache_directory, verbose ? &std::cerr : nullptr});
  return Succeeded(executable.status()) ? new Executable(*std::move(executable)) : nullptr;
}

// `arrays` holds the arguments and then the results.
bool FusorBenchEnqueue(Executable* executable, void* const* arrays, void* stream) {
  const size_t arguments = executable->argument_shapes().size();
  return Succeeded(executable->Enqueue(*BorrowCudaStream(stream), {arrays, arguments},
                                       {arrays + arguments, executable->result_shapes().size()}));
}

int64_t FusorBenchOwnBytes(const Executable* executable) { return executable->own_bytes(); }

void FusorBenchFree(Executable* executable) { delete executable; }

}  // extern "C"

}  // namespace fusor

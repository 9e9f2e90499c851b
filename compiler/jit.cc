#include "compiler/jit.h"

#include "compiler/cache/digest.h"
#include "compiler/cache/stored_executable.h"
#include "compiler/compiler.h"
#include "compiler/tuning/autotuner.h"
#include "ir/serialization/module_proto.h"
#include "support/file.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::StatusOr<proto::Executable> CompileAfresh(Device& device, Module& module,
                                                CompileOptions options,
                                                const AutotuneOptions& autotune) {
  options.fuses_epilogues = autotune.is_on();
  if (options.device.is_host()) return Compile(module, options);
  Autotuner tuner(device, autotune.candidates, autotune.log);
  return Compile(module, options, tuner);
}

absl::StatusOr<proto::Executable> ReadEntry(const DiskCache& cache, std::string_view key,
                                            const CompileOptions& options) {
  ASSIGN_OR_RETURN(const proto::StoredExecutable stored, Unpack(cache.Read(key).value_or("")));
  return Restore(stored, options);
}

}  // namespace

absl::StatusOr<proto::Executable> CompileFor(Device& device, Module& module,
                                             const CompileOptions& options,
                                             const AutotuneOptions& autotune) {
  const proto::HloModuleProto source = ToProto(module);
  if (autotune.cache_directory.empty() || source.ByteSizeLong() > INT32_MAX)
    return CompileAfresh(device, module, options, autotune);

  // The libraries' versions are in the entry, since only it can tell which of them matter.
  const std::string key = absl::StrCat(
      BuildId(), " ", options.device.name, " ", options.device.multiprocessors, " ", options.dnn,
      " ", options.allow_tf32, " ", autotune.candidates, " ", source.SerializeAsString());
  const DiskCache cache(ExpandHome(autotune.cache_directory), autotune.cache_bytes);
  if (autotune.log == nullptr && options.dump_directory.empty()) {
    if (auto cached = ReadEntry(cache, key, options); cached.ok()) return cached;
  }
  ASSIGN_OR_RETURN(proto::Executable program, CompileAfresh(device, module, options, autotune));
  if (const auto entry = Pack(Store(program, options)); entry.ok()) cache.Write(key, *entry);
  return program;
}

}  // namespace fusor

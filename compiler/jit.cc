#include "compiler/jit.h"

#include "absl/cleanup/cleanup.h"
#include "compiler/cache/digest.h"
#include "compiler/cache/step_cache.h"
#include "compiler/cache/stored_executable.h"
#include "compiler/compiler.h"
#include "compiler/tuning/autotuner.h"
#include "ir/serialization/module_proto.h"
#include "support/file.h"
#include "support/status.h"

namespace fusor {
namespace {

std::unique_ptr<Tuner> TunerFor(Device& device, const AutotuneOptions& autotune) {
  if (device.description().is_host()) return std::make_unique<Tuner>();
  return std::make_unique<Autotuner>(device, autotune.candidates, autotune.log);
}

absl::StatusOr<proto::Executable> ReadEntry(const DiskCache& cache, std::string_view key,
                                            const CompileOptions& options) {
  ASSIGN_OR_RETURN(const proto::StoredExecutable stored, Unpack(cache.Read(key).value_or("")));
  return Restore(stored, options);
}

}  // namespace

absl::StatusOr<proto::Executable> CompileFor(Device& device, Module& module, CompileOptions options,
                                             const AutotuneOptions& autotune) {
  options.fuses_epilogues = autotune.is_on();
  const std::unique_ptr<Tuner> tuner = TunerFor(device, autotune);
  const proto::HloModuleProto source = ToProto(module);
  if (autotune.cache_directory.empty() || source.ByteSizeLong() > INT32_MAX)
    return Compile(module, options, *tuner);

  // The libraries' versions are in the entry, since only it can tell which of them matter.
  const std::string context =
      absl::StrCat(BuildId(), " ", options.device.name, " ", options.device.multiprocessors, " ",
                   options.dnn, " ", options.allow_tf32, " ", autotune.candidates, " ");
  const std::string key = context + source.SerializeAsString();
  const DiskCache cache(ExpandHome(autotune.cache_directory), autotune.cache_bytes);
  const bool reads = autotune.log == nullptr && options.dump_directory.empty();
  if (reads) {
    if (auto cached = ReadEntry(cache, key, options); cached.ok()) return cached;
  }
  const absl::Cleanup trim = [&] { cache.Trim(); };
  CachingTuner caching(*tuner, cache, options, context, reads);
  ASSIGN_OR_RETURN(proto::Executable program, Compile(module, options, caching));
  if (const auto entry = Pack(Store(program, options)); entry.ok()) cache.Write(key, *entry);
  return program;
}

}  // namespace fusor

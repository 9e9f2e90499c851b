#include "compiler/autotuner.h"

#include <cstdlib>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "compiler/plan/costs.h"
#include "compiler/thunk_emitter.h"
#include "ir/text/printer.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SHA256.h"
#include "runtime/stopwatch.h"
#include "support/file.h"
#include "support/parallel.h"
#include "support/status.h"

namespace fusor {
namespace {

// The shortlist is part of the key, so a release that plans differently tunes afresh.
std::string CacheKey(const Computation& fused, const std::vector<Candidate>& shortlist,
                     const DeviceDescription& device) {
  llvm::SHA256 hash;
  hash.update(
      absl::StrCat(device.name, "\n", device.multiprocessors, "\n", ToCanonicalString(fused)));
  for (const Candidate& candidate : shortlist) hash.update(ToString(candidate.plan));
  return llvm::toHex(hash.final(), /*LowerCase=*/true);
}

absl::StatusOr<KernelPlan> Race(Device& device, const Instruction& fusion,
                                const std::vector<Candidate>& shortlist, std::ostream* log) {
  const DeviceDescription& description = device.description();
  std::vector<absl::StatusOr<CompiledKernel>> kernels(shortlist.size());
  ParallelFor(std::ssize(shortlist), [&](int64_t i) {
    kernels[i] = CompileKernel(*fusion.callees[0], shortlist[i].plan, description);
  });

  std::vector<Shape> arguments;
  for (const Instruction* operand : fusion.operands) arguments.push_back(operand->shape);
  ASSIGN_OR_RETURN(Stopwatch watch, Stopwatch::Create(device, arguments, fusion.shape.Leaves()));
  std::vector<double> times;
  for (size_t i = 0; i < shortlist.size(); ++i) {
    RETURN_IF_ERROR(kernels[i].status());
    ASSIGN_OR_RETURN(Executable executable,
                     Executable::Load(device, EmitAlone(fusion, *kernels[i], description.arch)));
    ASSIGN_OR_RETURN(times.emplace_back(),
                     At(ToString(shortlist[i].plan), watch.Microseconds(executable, 3)));
    if (log == nullptr) continue;
    *log << absl::StrFormat("%s: %7.1f us, estimated %7.1f: %s\n", fusion.name, times[i],
                            shortlist[i].estimated_us, ToString(shortlist[i].plan));
  }
  return shortlist[absl::c_min_element(times) - times.begin()].plan;
}

absl::StatusOr<KernelPlan> Choose(Device& device, const AutotuneOptions& options,
                                  const Instruction& fusion, const std::vector<Candidate>& ranked) {
  // A kernel that is mostly launch has nothing to gain.
  if (options.candidates < 2 || ranked.size() < 2 || ranked[0].estimated_us < 2.5 * kLaunchUs)
    return ranked[0].plan;
  const std::vector<Candidate> shortlist = Shortlist(ranked, options.candidates);
  const std::string path =
      options.cache_directory + "/" + CacheKey(*fusion.callees[0], shortlist, device.description());
  if (!options.cache_directory.empty()) {
    // An entry only names a plan, so a damaged one matches none and is replaced.
    const std::string remembered = ReadFile(path).value_or("");
    for (const Candidate& candidate : shortlist) {
      if (ToString(candidate.plan) == remembered) return candidate.plan;
    }
  }
  absl::StatusOr<KernelPlan> winner = Race(device, fusion, shortlist, options.log);
  if (absl::IsResourceExhausted(winner.status())) return ranked[0].plan;  // No room to measure.
  if (winner.ok() && !options.cache_directory.empty()) {
    std::error_code ignored;  // A cache that cannot be written only costs time.
    std::filesystem::create_directories(options.cache_directory, ignored);
    WriteFile(path, ToString(*winner)).IgnoreError();
  }
  return winner;
}

}  // namespace

std::string AutotuneOptions::DefaultCacheDirectory() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0')
    return absl::StrCat(cache, "/fusor/plans");
  const char* home = std::getenv("HOME");
  return home != nullptr ? absl::StrCat(home, "/.cache/fusor/plans") : "";
}

PlanChooser Autotuner(Device& device, AutotuneOptions options) {
  if (device.description().is_host()) return nullptr;
  return [&device, options = std::move(options)](const Instruction& fusion,
                                                 const std::vector<Candidate>& ranked) {
    return Choose(device, options, fusion, ranked);
  };
}

}  // namespace fusor

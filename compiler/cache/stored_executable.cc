#include "compiler/cache/stored_executable.h"

#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "compiler/cache/digest.h"
#include "runtime/libraries/libraries.h"
#include "runtime/thunks/nested_thunks.h"
#include "support/status.h"

namespace fusor {
namespace {

constexpr std::string_view kMagic = "\211FUSOR\r\n";
constexpr std::string_view kVersion = "0001";
constexpr size_t kHeaderBytes = kMagic.size() + kVersion.size() + kDigestLength;

std::vector<proto::LibraryThunk> LibraryCallsOf(const proto::Executable& program) {
  std::vector<proto::LibraryThunk> calls;
  auto thunks = program.thunks();
  ForEachThunk(thunks, [&](const proto::Thunk& thunk) {
    if (thunk.has_library()) calls.push_back(thunk.library());
  });
  return calls;
}

// What the tuner found holds only for the versions that it measured.
std::string TunedLibraries(const std::vector<proto::LibraryThunk>& calls) {
  std::map<std::string, std::string> versions;
  for (const proto::LibraryThunk& call : calls) {
    if (call.has_rank() && !versions.contains(call.library()))
      versions[call.library()] = VersionOfLibrary(call.library()).value_or("missing");
  }
  return absl::StrJoin(versions, " and ",
                       [](std::string* out, const auto& entry) { *out += entry.second; });
}

// What a plan relies on to be right, as opposed to fast.
std::string Capacities(const DeviceDescription& device) {
  return absl::StrCat(
      device.arch, " with ", device.multiprocessors, " multiprocessors (",
      absl::StrJoin({device.max_block_threads, device.multiprocessor_threads,
                     device.multiprocessor_registers, device.multiprocessor_shared_bytes,
                     device.reserved_block_shared_bytes, device.max_cluster_blocks},
                    "/"),
      ")");
}

}  // namespace

proto::StoredExecutable Store(const proto::Executable& program, const CompileOptions& options) {
  proto::StoredExecutable stored;
  stored.set_dnn(static_cast<proto::StoredExecutable::Dnn>(options.dnn));
  stored.set_allow_tf32(options.allow_tf32);
  stored.set_build(BuildId());
  stored.set_device(Capacities(options.device));
  stored.set_libraries(TunedLibraries(LibraryCallsOf(program)));
  stored.set_program(program.SerializeAsString());
  return stored;
}

absl::StatusOr<proto::Executable> Restore(const proto::StoredExecutable& stored,
                                          const CompileOptions& options) {
  const auto stale = [](const auto&... parts) {
    return absl::FailedPreconditionError(absl::StrCat("it was ", parts...));
  };
  proto::Executable program;
  if (BuildId().empty() || stored.build() != BuildId() || stored.program().empty() ||
      !program.ParseFromString(stored.program()))
    return stale("made by another build of Fusor");
  if (stored.device() != Capacities(options.device)) return stale("made for ", stored.device());
  if (RouteOf(stored) != options.dnn) return stale("made with another --dnn");
  const std::vector<proto::LibraryThunk> calls = LibraryCallsOf(program);
  const auto uses_tf32 = [](const auto& work) { return work.uses_tf32(); };
  if (!options.allow_tf32 &&
      (absl::c_any_of(calls, uses_tf32) || absl::c_any_of(program.kernels(), uses_tf32)))
    return stale("made to use TF32");
  if (absl::c_any_of(calls,
                     [](const auto& call) { return call.wants_timing() && !call.has_rank(); }))
    return stale("made with no device to time its algorithms on");
  if (stored.libraries() != TunedLibraries(calls)) return stale("tuned for ", stored.libraries());
  return program;
}

DnnRoute RouteOf(const proto::StoredExecutable& stored) {
  using Stored = proto::StoredExecutable;
  return stored.dnn() == Stored::CUDNN       ? DnnRoute::kCudnn
         : stored.dnn() == Stored::GENERATED ? DnnRoute::kGenerated
                                             : DnnRoute::kAuto;
}

absl::StatusOr<std::string> Pack(const proto::StoredExecutable& stored) {
  if (stored.ByteSizeLong() > INT32_MAX)
    return Unimplemented(
        "an executable file holds at most 2 GiB; pass large constants as arguments");
  const std::string payload = stored.SerializeAsString();
  return absl::StrCat(kMagic, kVersion, Digest(payload), payload);
}

// Without the line ends, so that a file that a text transfer damaged is still known for what it is.
bool LooksPacked(std::string_view bytes) { return bytes.starts_with(kMagic.substr(0, 6)); }

absl::StatusOr<proto::StoredExecutable> Unpack(std::string_view bytes) {
  const absl::Status damaged =
      InvalidArgument("this executable is damaged or cut short; compile its module again");
  if (!bytes.starts_with(kMagic) || bytes.size() < kHeaderBytes) return damaged;
  const std::string_view version = bytes.substr(kMagic.size(), kVersion.size());
  if (!std::ranges::all_of(version, absl::ascii_isdigit) || version < kVersion) return damaged;
  if (version != kVersion) {
    return InvalidArgument("this executable has format ", version, ", and this release reads ",
                           kVersion, "; use a later Fusor");
  }
  const std::string_view payload = bytes.substr(kHeaderBytes);
  proto::StoredExecutable stored;
  if (bytes.substr(kHeaderBytes - kDigestLength, kDigestLength) != Digest(payload) ||
      !stored.ParseFromString(payload))
    return damaged;
  return stored;
}

}  // namespace fusor

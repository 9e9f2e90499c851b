#include "bindings/c/shared_executable.h"

#include "absl/cleanup/cleanup.h"
#include "compiler/cache/stored_executable.h"
#include "support/status.h"

namespace fusor {

SharedExecutable::~SharedExecutable() {
  for (const auto& [stream, end] : last_runs_) end->Synchronize().IgnoreError();
}

absl::Status SharedExecutable::Run(Stream& stream, const void* scratch,
                                   absl::FunctionRef<absl::Status(Executable&)> work) {
  constexpr size_t kMaxStreams = 64;
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_running_, true))
    return InvalidArgument("a callback cannot run the executable that called it");
  const absl::Cleanup finish = [this] { is_running_ = false; };
  if (stream.IsCapturing()) return work(loaded_);

  ASSIGN_OR_RETURN(const uint64_t id, stream.Id());
  auto last_run = last_runs_.extract(id);
  std::unique_ptr<Event> end = last_run ? std::move(last_run.mapped()) : nullptr;
  if (end == nullptr) {
    ASSIGN_OR_RETURN(end, stream.RecordUntimed());
  }
  absl::Status status;
  if (loaded_.WritesOwnMemory(scratch) || last_runs_.size() >= kMaxStreams) {
    for (const auto& [other, its_end] : last_runs_) status.Update(stream.WaitFor(*its_end));
    if (status.ok()) last_runs_.clear();
  }
  if (status.ok()) status = work(loaded_);
  status.Update(stream.RecordAgain(*end));
  last_runs_.emplace(id, std::move(end));
  return status;
}

absl::StatusOr<std::string_view> SharedExecutable::Serialize() {
  const std::lock_guard lock(mutex_);
  if (packed_.empty()) {
    ASSIGN_OR_RETURN(packed_, Pack(stored_));
    stored_ = {};
  }
  return packed_;
}

absl::StatusOr<std::string_view> SharedExecutable::SerializeModule() {
  const std::lock_guard lock(mutex_);
  if (module_.empty() && packed_.empty()) module_ = stored_.module().SerializeAsString();
  if (module_.empty()) {
    ASSIGN_OR_RETURN(const proto::StoredExecutable stored, Unpack(packed_));
    module_ = stored.module().SerializeAsString();
  }
  return module_;
}

}  // namespace fusor

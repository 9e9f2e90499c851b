#include "compiler/cache/step_cache.h"

#include <mutex>

#include "compiler/cache/digest.h"
#include "compiler/cache/stored_executable.h"

namespace fusor {
namespace {

// When the young entries fill their share, the old ones go and those take their place.
class RecentEntries {
 public:
  static RecentEntries& Get() {
    static auto* const kEntries = new RecentEntries;
    return *kEntries;
  }

  std::optional<std::string> Find(const std::string& digest) {
    const std::lock_guard lock(mutex_);
    for (const auto* entries : {&young_, &old_}) {
      if (const auto found = entries->find(digest); found != entries->end()) return found->second;
    }
    return std::nullopt;
  }

  void Add(const std::string& digest, const std::string& entry) {
    constexpr size_t kYoungBytes = 16 << 20;
    const std::lock_guard lock(mutex_);
    if (young_.insert_or_assign(digest, entry).second) young_bytes_ += entry.size();
    if (young_bytes_ <= kYoungBytes) return;
    old_ = std::exchange(young_, {});
    young_bytes_ = 0;
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::string> young_;
  absl::flat_hash_map<std::string, std::string> old_;
  size_t young_bytes_ = 0;
};

}  // namespace

std::optional<TunedStep> CachingTuner::Recall(const std::string& key) const {
  if (!recalls_) return std::nullopt;
  const std::string digest = Digest(context_ + key);
  std::optional<std::string> entry = RecentEntries::Get().Find(digest);
  if (!entry) entry = disk_.Read(digest);
  const absl::StatusOr<proto::StoredExecutable> stored = Unpack(entry.value_or(""));
  if (!entry || !stored.ok()) return std::nullopt;
  absl::StatusOr<proto::Executable> program = Restore(*stored, options_);
  if (!program.ok()) return std::nullopt;
  RecentEntries::Get().Add(digest, *entry);
  return TunedStep{
      *std::move(program),
      stored->has_microseconds() ? std::optional(stored->microseconds()) : std::nullopt,
      {stored->remarks().begin(), stored->remarks().end()}};
}

void CachingTuner::Remember(const std::string& key, const TunedStep& step) {
  proto::StoredExecutable stored = Store(step.program, options_);
  if (step.microseconds) stored.set_microseconds(*step.microseconds);
  stored.mutable_remarks()->Assign(step.remarks.begin(), step.remarks.end());
  const absl::StatusOr<std::string> entry = Pack(stored);
  if (!entry.ok()) return;
  const std::string digest = Digest(context_ + key);
  RecentEntries::Get().Add(digest, *entry);
  disk_.Write(digest, *entry);
}

}  // namespace fusor

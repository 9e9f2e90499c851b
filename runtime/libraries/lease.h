// Destroying a library's handle waits for the whole device, which spoils any capture in progress.
// So one that is dropped waits for its next user.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "support/status.h"

namespace fusor {

// An idle one that has this key, or else a new one.
template <typename Handle, typename Key>
absl::StatusOr<std::shared_ptr<Handle>> Lease(const Key& key,
                                              absl::FunctionRef<absl::StatusOr<Handle*>()> make) {
  static auto* const kIdle = new std::multimap<Key, Handle*>;
  static auto* const kMutex = new std::mutex;
  const std::lock_guard lock(*kMutex);
  Handle* handle = nullptr;
  if (auto idle = kIdle->extract(key)) {
    handle = idle.mapped();
  } else {
    ASSIGN_OR_RETURN(handle, make());
  }
  return std::shared_ptr<Handle>(handle, [key](Handle* returned) {
    const std::lock_guard returning(*kMutex);
    kIdle->emplace(key, returned);
  });
}

}  // namespace fusor

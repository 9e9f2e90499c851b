#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace fusor {

// Calls `work(0)` to `work(count - 1)` on as many threads as the machine has cores. If one of them
// runs out of memory, the caller gets the exception.
inline void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> work) {
  std::atomic<int64_t> next = 0;
  const auto drain = [&] {
    for (int64_t i = next++; i < count; i = next++) work(i);
  };
  static const int64_t kCores = std::thread::hardware_concurrency();  // It reads a file.
  const int64_t threads = std::min(count, kCores);
  std::vector<std::future<void>> helpers;
  for (int64_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, drain));
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace fusor

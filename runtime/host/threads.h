// What an emulated thread can ask of the grid that it runs in.

#pragma once

#include <array>
#include <deque>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/device_description.h"

namespace fusor::emulated {

int32_t ThreadId();
char* SharedMemory();
// Lets the other threads run, until the condition holds.
void YieldUntil(absl::FunctionRef<bool()> condition);

// Waits for the warp, and gives each lane the words of all. They last until the exchange after
// next.
using Words = std::array<uint32_t, 6>;
const std::array<Words, kWarpSize>& ExchangeInWarp(const Words& own);

// A copy that has not happened yet.
struct PendingCopy {
  char* target;
  const char* source;
  int32_t read_bytes;
  int32_t bytes;
};
// The thread's groups, the oldest first. The last is still open.
std::deque<std::vector<PendingCopy>>& PendingCopies();

}  // namespace fusor::emulated

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace fusor {

// The same on every GPU that Fusor runs on.
inline constexpr int kWarpSize = 32;
inline constexpr int kSectorBytes = 32;
inline constexpr int kCacheLineBytes = 128;
inline constexpr int kMaxThreadRegisters = 255;

inline constexpr std::string_view kHostArch = "host";

// All that the compiler knows of a device, so compiling needs no GPU. Defaults are the H100's.
struct DeviceDescription {
  std::string name = "NVIDIA H100";
  // "host", or "sm_" and a compute capability.
  std::string arch = "sm_90";
  int multiprocessors = 132;
  int max_block_threads = 1024;
  int multiprocessor_threads = 2048;
  int multiprocessor_registers = 64 << 10;
  // Includes what the driver reserves in each block.
  int multiprocessor_shared_bytes = 228 << 10;
  int reserved_block_shared_bytes = 1 << 10;
  // 1 where there are no clusters.
  int max_cluster_blocks = 16;
  int64_t l2_bytes = 50 << 20;
  // Of a large copy, counting reads and writes.
  double bytes_per_us = 3.0e6;
  // Whether the libraries of runtime/libraries run on it.
  bool has_libraries = true;

  // No driver reports the rest, so every device has the H100's.

  double cycles_per_us = 1900;
  // The thread-instructions that a multiprocessor issues in a cycle.
  double lanes_per_cycle = 128;
  // The multiply-adds of 16-bit floats that its tensor cores do in a cycle.
  double tensor_lanes_per_cycle = 2048;
  // What one more kernel adds to a stream.
  double launch_us = 2.0;
  // From issuing a load that misses every cache to using it, on a busy chip.
  double memory_latency_us = 0.8;
  // The bandwidth of L2 over that of memory.
  double l2_speedup = 1.8;
  // What is left of the shared memory by the smallest L1 cache that keeps enough loads in flight.
  double usable_shared_share = 196.0 / 228;
  // Of the multiprocessors, for clusters of more than two: none spans two of their groups.
  double clustered_share = 0.91;

  bool is_host() const { return arch == kHostArch; }
  // Whether it has the products of four warps, and the copy engine that feeds them.
  bool has_warpgroups() const { return is_host() || arch == "sm_90"; }
  // Whether a kernel can be launched before the one ahead of it ends. It came with clusters.
  bool has_dependent_launch() const { return max_cluster_blocks > 1; }
};

// The usual device of an architecture. The host is a small GPU, so small inputs reach every plan.
absl::StatusOr<DeviceDescription> DescribeArch(std::string_view arch);

}  // namespace fusor

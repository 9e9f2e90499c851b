// The device primitives: all that a kernel needs beyond arithmetic and control flow. In the IR
// they are calls, which each target expands.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "ir/attributes.h"

namespace fusor {

// Threads, and how they meet. KernelBuilder's methods say what each does.
enum class ThreadOp : uint8_t {
  kThreadId,
  kBlockId,
  kSharedMemory,
  kBlockBarrier,
  kShuffleXor,
  kClusterArrive,
  kClusterWait,
  kClusterShared,
  kGridBarrier,
  kEndEarlyLoads,
};

// On f32, within 2 ulp. kExp2 may flush a subnormal result, and the last three take no subnormal.
enum class Approximation : uint8_t {
  kDivide,
  kSqrt,
  kExp2,
  kNormalSqrt,
  kNormalRsqrt,
  kNormalInverse
};

enum class CachePolicy : uint8_t {
  kNormal,
  // Will not be used again soon, so it should leave the caches first.
  kStreaming,
  // Written by another block of the same launch.
  kCoherent,
};

// Takes an address in global memory, then a store's value, and then the guard if it has one.
struct GlobalAccess {
  bool is_load;
  CachePolicy policy;
  int bytes;
  bool is_guarded;
};

// Compares two pairs of 16-bit floats, and gives all ones in the halves where that holds.
struct PairComparison {
  Direction direction;
  Type type;
};

// Of libm or libdevice, on f32 or f64.
struct MathFunction {
  std::string Symbol() const { return std::string(name) + (type == Type::kF32 ? "f" : ""); }

  std::string_view name;
  Type type;
};

// Tensor cores, and the copies that feed them. An s32 argument that is marked * is a constant.
struct TensorOp {
  enum class Kind : uint8_t {
    // (shared target, global source, bytes to read, bytes*). The rest of the target becomes zero.
    kCopyAsync,
    // () ends a group of the thread's copies, and (groups*) waits until only so many are left.
    kCommitCopies,
    kWaitForCopies,
    // () lets the copy engine and a warpgroup's products see the thread's writes to shared memory.
    kPublishShared,
    // (barrier) for one arrival, (barrier, bytes) that arrival, and (barrier, phase's parity).
    kInitBarrier,
    kExpectBytes,
    kWaitForBarrier,
    // (shared target, tensor map, column, row, batch, barrier)
    kCopyBox,
    // (this lane's row, transposed*) gives a word of each of four 8 x 8 matrices.
    kLoadMatrices,
    // (4 left words, 2 right words, Type*, sums) gives the new sums of 16 x 8 elements.
    kWarpProduct,
    // (left tile, right tile, Type*, left transposed*, right transposed*, sums) starts on 64 rows.
    kWarpgroupProduct,
    // (4 left words, right tile, Type*, right transposed*, sums) does the same.
    kWarpgroupProductOfWords,
    // (sums) before the products that use them, () after, and (groups*, sums) waits as for copies.
    kBeginProducts,
    kCommitProducts,
    kWaitForProducts,
  };

  Kind kind;
  // They are scalars, since LLVM would pack a vector's lanes and so move registers that are in use.
  int results = 0;
};

// Gives its argument, hidden from the optimizer.
struct OptimizationBarrier {};

using Primitive = std::variant<ThreadOp, Approximation, GlobalAccess, PairComparison, MathFunction,
                               TensorOp, OptimizationBarrier>;

// Those that a kernel calls, by their names in the IR.
using Primitives = std::map<std::string, Primitive, std::less<>>;

// The host device links a ThreadOp by this name.
std::string NameOf(const Primitive& primitive);

}  // namespace fusor

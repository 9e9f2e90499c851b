#include "runtime/host/tensor_emulator.h"

#include <bit>
#include <cstring>

#include "ir/shape.h"
#include "runtime/host/threads.h"

namespace fusor {
namespace {

using namespace emulated;

constexpr int64_t kLineBytes = 128;
constexpr int64_t kLineElements = 64;

// The hardware permutes 16-byte chunks by the address, whatever tile they are part of.
ptrdiff_t Swizzled(ptrdiff_t address) { return address ^ (address / kLineBytes % 8 * 16); }

uint16_t ElementAt(const char* address) {
  uint16_t bits = 0;
  std::memcpy(&bits, address, sizeof(bits));
  return bits;
}

float Widen(uint16_t bits, Type type) {
  return type == Type::kF16 ? static_cast<float>(std::bit_cast<_Float16>(bits))
                            : std::bit_cast<float>(uint32_t{bits} << 16);
}

// Until it is waited for, the target holds NaNs.
void CopyAsync(char* target, const char* source, int32_t read_bytes, int32_t bytes) {
  std::fill_n(target, bytes, '\xFF');
  PendingCopies().back().push_back({target, source, read_bytes, bytes});
}

void CommitCopies() { PendingCopies().emplace_back(); }

void WaitForCopies(int32_t groups) {
  for (auto& pending = PendingCopies(); std::ssize(pending) > groups + 1; pending.pop_front()) {
    for (const auto& [target, source, read_bytes, bytes] : pending.front())
      std::fill_n(std::copy_n(source, read_bytes, target), bytes - read_bytes, 0);
  }
}

struct CopyBarrier {
  int32_t parity;
  int32_t awaited_bytes;
};

void InitBarrier(CopyBarrier* barrier) { *barrier = {}; }
void ExpectBytes(CopyBarrier* barrier, int32_t bytes) { barrier->awaited_bytes += bytes; }
void WaitForBarrier(const CopyBarrier* barrier, int32_t parity) {
  YieldUntil([=] { return barrier->parity != parity; });
}

void CopyBox(const char* target, const EmulatedTensorMap* source, int32_t column, int32_t row,
             int32_t batch, CopyBarrier* barrier) {
  const proto::TensorMap& map = *source->map;
  char* shared = SharedMemory();
  for (int64_t r = 0; r < map.box_rows(); ++r) {
    for (int64_t c = 0; c < kLineElements; ++c) {
      const bool is_inside = row + r < map.rows() && column + c < map.columns();
      const int64_t offset = (batch * map.rows() + row + r) * map.columns() + column + c;
      const uint16_t bits = is_inside ? ElementAt(source->array + 2 * offset) : 0;
      std::memcpy(shared + Swizzled(target - shared + r * kLineBytes + 2 * c), &bits, sizeof(bits));
    }
  }
  barrier->awaited_bytes -= static_cast<int32_t>(map.box_rows() * kLineBytes);
  if (barrier->awaited_bytes == 0) barrier->parity ^= 1;
}

void LoadMatrices(uint32_t* words, int32_t matrices, const char* line, int32_t is_transposed) {
  const auto& lines = ExchangeInWarp({static_cast<uint32_t>(line - SharedMemory())});
  const int lane = ThreadId() % kWarpSize;
  for (int matrix = 0; matrix < matrices; ++matrix) {
    const auto element = [&](int half) -> uint32_t {
      int row = lane / 4;
      int column = lane % 4 * 2 + half;
      if (is_transposed != 0) std::swap(row, column);
      return ElementAt(SharedMemory() + lines[8 * matrix + row][0] + ptrdiff_t{2} * column);
    };
    words[matrix] = element(0) | element(1) << 16;
  }
}

float ProductOfWords(uint32_t left, uint32_t right, Type type) {
  constexpr uint32_t kTf32Bits = 0xFFFFE000;
  if (type == Type::kF32)
    return std::bit_cast<float>(left & kTf32Bits) * std::bit_cast<float>(right & kTf32Bits);
  return Widen(left & 0xFFFF, type) * Widen(right & 0xFFFF, type) +
         Widen(left >> 16, type) * Widen(right >> 16, type);
}

// Four adjacent lanes have a row of the left fragment, or a column of the right one.
void WarpProduct(float* sums, int32_t count, uint32_t left0, uint32_t left1, uint32_t left2,
                 uint32_t left3, uint32_t right0, uint32_t right1, int32_t type) {
  const auto& lanes = ExchangeInWarp({left0, left1, left2, left3, right0, right1});
  const int lane = ThreadId() % kWarpSize;
  for (int i = 0; i < count; ++i) {
    const int column = lane % 4 * 2 + i % 2;
    for (int word = 0; word < 8; ++word) {
      sums[i] +=
          ProductOfWords(lanes[lane / 4 * 4 + word % 4][word / 4 * 2 + i / 2],
                         lanes[column * 4 + word % 4][4 + word / 4], static_cast<Type>(type));
    }
  }
}

// A warpgroup's operand in shared memory.
struct Tile {
  float operator()(int64_t along, int64_t depth) const {
    const int64_t offset = is_transposed
                               ? (along / kLineElements * kLineElements + depth) * kLineBytes +
                                     along % kLineElements * 2
                               : along * kLineBytes + depth * 2;
    return Widen(ElementAt(shared + Swizzled(start + offset - shared)), type);
  }

  const char* start;
  bool is_transposed;
  Type type;
  const char* shared = SharedMemory();
};

// `left` gives an element of the warp's 16 rows.
void MultiplyByTile(float* sums, int32_t count, auto left, const Tile& right) {
  const int lane = ThreadId() % kWarpSize;
  for (int i = 0; i < count; ++i) {
    for (int depth = 0; depth < 16; ++depth)
      sums[i] +=
          left(lane / 4 + i / 2 % 2 * 8, depth) * right(i / 4 * 8 + lane % 4 * 2 + i % 2, depth);
  }
}

void WarpgroupProduct(float* sums, int32_t count, const char* left, const char* right, int32_t type,
                      int32_t left_is_transposed, int32_t right_is_transposed) {
  const Tile rows = {left, left_is_transposed != 0, static_cast<Type>(type)};
  const int first = ThreadId() / kWarpSize % 4 * 16;
  MultiplyByTile(sums, count, [&](int row, int depth) { return rows(first + row, depth); },
                 {right, right_is_transposed != 0, rows.type});
}

void WarpgroupProductOfWords(float* sums, int32_t count, uint32_t left0, uint32_t left1,
                             uint32_t left2, uint32_t left3, const char* right, int32_t type,
                             int32_t right_is_transposed) {
  const auto& lanes = ExchangeInWarp({left0, left1, left2, left3});
  const auto left = [&](int row, int depth) {
    const uint32_t word = lanes[row % 8 * 4 + depth % 8 / 2][depth / 8 * 2 + row / 8];
    return Widen(word >> depth % 2 * 16 & 0xFFFF, static_cast<Type>(type));
  };
  MultiplyByTile(sums, count, left, {right, right_is_transposed != 0, static_cast<Type>(type)});
}

}  // namespace

std::vector<std::pair<std::string_view, void*>> EmulatedTensorOps() {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  return {{"emulated.fusor.copy_async", address(CopyAsync)},
          {"emulated.fusor.commit_copies", address(CommitCopies)},
          {"emulated.fusor.wait_for_copies", address(WaitForCopies)},
          {"emulated.fusor.init_barrier", address(InitBarrier)},
          {"emulated.fusor.expect_bytes", address(ExpectBytes)},
          {"emulated.fusor.wait_for_barrier", address(WaitForBarrier)},
          {"emulated.fusor.copy_box", address(CopyBox)},
          {"emulated.fusor.load_matrices", address(LoadMatrices)},
          {"emulated.fusor.warp_product", address(WarpProduct)},
          {"emulated.fusor.warpgroup_product", address(WarpgroupProduct)},
          {"emulated.fusor.warpgroup_product_of_words", address(WarpgroupProductOfWords)}};
}

}  // namespace fusor

// rng-bit-generator. The generators are those of Salmon et al., "Parallel Random Numbers: As Easy
// as 1, 2, 3", and their output is arranged as XLA arranges it.
#include <bit>

#include "ir/evaluator/array_ops.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

uint32_t Low(uint64_t x) { return static_cast<uint32_t>(x); }
uint32_t High(uint64_t x) { return static_cast<uint32_t>(x >> 32); }
Scalar Bits(uint64_t low, uint64_t high = 0) {
  return Scalar::Integer(static_cast<int64_t>(high << 32 | low));
}

// Threefry-2x32 with 20 rounds.
std::array<uint32_t, 2> ThreeFry(uint64_t key, uint64_t counter) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array<uint32_t, 3> keys = {Low(key), High(key), Low(key) ^ High(key) ^ 0x1BD11BDAU};
  std::array<uint32_t, 2> x = {Low(counter) + keys[0], High(counter) + keys[1]};
  for (uint32_t round = 0; round < 20; ++round) {
    x[0] += x[1];
    x[1] = std::rotl(x[1], kRotations[round % 8]) ^ x[0];
    if (round % 4 != 3) continue;
    const uint32_t injection = round / 4 + 1;
    x[0] += keys[injection % 3];
    x[1] += keys[(injection + 1) % 3] + injection;
  }
  return x;
}

// Philox-4x32 with 10 rounds.
std::array<uint32_t, 4> Philox(uint64_t key, unsigned __int128 counter) {
  auto x = std::bit_cast<std::array<uint32_t, 4>>(counter);
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{x[0]} * 0xD2511F53;
    const uint64_t second = uint64_t{x[2]} * 0xCD9E8D57;
    x = {High(second) ^ x[1] ^ (Low(key) + round * 0x9E3779B9), Low(second),
         High(first) ^ x[3] ^ (High(key) + round * 0xBB67AE85), Low(first)};
  }
  return x;
}

// Fills `bits` and returns how many counters that took. A counter gives one wide element, or two
// neighbours along the first even dimension, or else along the longest.
int64_t FillByThreeFry(uint64_t key, uint64_t counter, Literal& bits) {
  const Dims dims = bits.shape().rank() == 0 ? Dims{1} : bits.shape().dims();
  const bool is_wide = ByteWidth(bits.type()) == 8;
  auto split = absl::c_find_if(dims, [](int64_t dim) { return dim % 2 == 0; });
  if (split == dims.end()) split = absl::c_max_element(dims);
  const int64_t axis = split - dims.begin();
  Dims halved = dims;
  if (!is_wide) halved[axis] = CeilDiv(*split, 2);
  int64_t next = 0;
  ForEachPoint(dims, [&](Point point) {
    Dims pair(point.begin(), point.end());
    if (!is_wide) pair[axis] /= 2;
    const auto words = ThreeFry(key, counter + OffsetOf(pair, halved));
    bits.Set(next++, is_wide ? Bits(words[0], words[1]) : Bits(words[point[axis] % 2]));
  });
  return Product(halved);
}

int64_t FillByPhilox(uint64_t key, unsigned __int128 counter, Literal& bits) {
  const int64_t each = ByteWidth(bits.type()) == 8 ? 2 : 4;
  for (int64_t i = 0; i < bits.shape().count(); ++i) {
    const auto words = Philox(key, counter + i / each);
    bits.Set(i, each == 2 ? Bits(words[i % 2 * 2], words[i % 2 * 2 + 1]) : Bits(words[i % 4]));
  }
  return CeilDiv(bits.shape().count(), each);
}

}  // namespace

// The state is a key and a counter. Without a third word, the key is the counter's high half too.
Leaves EvaluateRandomBits(const Instruction& op, const Literal& state) {
  const auto word = [&](int i) {
    return static_cast<uint64_t>(state.Get(i % state.shape().count()).integer);
  };
  unsigned __int128 counter = static_cast<unsigned __int128>(word(2)) << 64 | word(1);
  Literal bits(op.shape.elements()[1]);
  counter += op.get<RandomAlgorithm>() == RandomAlgorithm::kThreeFry
                 ? FillByThreeFry(word(0), word(1), bits)
                 : FillByPhilox(word(0), counter, bits);
  Literal next(state.shape());
  next.CopyElement(0, state, 0);
  for (int i = 1; i < state.shape().count(); ++i)
    next.Set(i, Scalar::Integer(static_cast<int64_t>(counter >> (64 * (i - 1)))));
  return {next, bits};
}

}  // namespace fusor

#include "tests/ops/op_harness.h"

namespace fusor {
namespace {

class RandomOpTest : public OpTest {};

// The first of a zero seed is a published answer of Philox2x32-10 (Random123, D. E. Shaw Research).
TEST_P(RandomOpTest, BitsArePhiloxAndDependOnBothHalvesOfTheSeed) {
  std::set<int64_t> seen;
  for (const double seed : {0.0, 1.0, 0x1p32, -1.0}) {
    const Tensor bits = Allocate({Type::kU64, {100}});
    ASSERT_OK(Enqueue("random_bits", {Upload(Literal::OfNumbers({Type::kS64, {}}, {seed}))}, {bits},
                      {{"count", 100}}));
    const Literal drawn = Download(bits);
    if (seed == 0) EXPECT_EQ(drawn.Get(0).integer, 0x6cd10df2'ff1dae59);
    for (int64_t i = 0; i < 100; ++i) seen.insert(drawn.Get(i).integer);
  }
  EXPECT_EQ(seen.size(), 400);
}

INSTANTIATE_FOR_ROUTES(RandomOpTest);

}  // namespace
}  // namespace fusor

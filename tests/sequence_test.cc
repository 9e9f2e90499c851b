// Sorts, running sums and random bits.

#include <cmath>

#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "tests/harness.h"

namespace fusor {
namespace {

using testing::HasSubstr;
using SequenceTest = DeviceTest;

std::string SortWithPositions(std::string_view dims, std::string_view type,
                              std::string_view comparison) {
  return ModuleWith(absl::Substitute(R"(
      x = T[$0] parameter(0)
      positions = s32[$0] iota(), iota_dimension=1
      ROOT y = (T[$0], s32[$0]) sort(x, positions), dimensions={1}, is_stable=true, to_apply=order)",
                                     dims),
                    type,
                    absl::Substitute(R"(
      order {
        a = T[] parameter(0)
        b = T[] parameter(1)
        i = s32[] parameter(2)
        j = s32[] parameter(3)
        ROOT first = pred[] compare(a, b), $0
      })",
                                     comparison));
}

TEST_P(SequenceTest, SortsAreStableAndKnowBothOrdersOfFloats) {
  // Keys of 64 bits take the general comparator, and the others are packed with their positions.
  for (const char* type : {"bf16", "f16", "f32", "f64"}) {
    SCOPED_TRACE(type);
    ExpectResults(SortWithPositions("1,5", type, "direction=LT"), {{2, 0.0, -0.0, -1, 2}},
                  {{-1, 0, 0, 2, 2}, {3, 1, 2, 0, 4}});
    ExpectResults(SortWithPositions("1,6", type, "direction=GT, type=TOTALORDER"),
                  {{-0.0, -INFINITY, NAN, 0.0, INFINITY, -3}},
                  {{NAN, INFINITY, 0, 0, -3, -INFINITY}, {2, 4, 3, 0, 5, 1}});
  }
}

TEST_P(SequenceTest, SortsRowsLongerThanABlockHolds) {
  for (const char* type : {"f32", "s64"}) {
    EXPECT_OK(Check(SortWithPositions("3,33000", type, "direction=LT"))) << type;
    EXPECT_THAT(DescribeThunks(program_),
                testing::AllOf(HasSubstr("sort shared"), HasSubstr("sort registers")));
  }
}

TEST_P(SequenceTest, SortsOneRowOnSeveralBlocks) {
  for (const char* dims : {"1,513", "1,2401", "2,9000"})
    EXPECT_OK(Check(SortWithPositions(dims, "f32", "direction=GT"))) << dims;
}

TEST_P(SequenceTest, TopKBreaksTiesByPosition) {
  ExpectResults(
      ModuleWith("x = T[5] parameter(0)\n ROOT y = (T[3], s32[3]) topk(x), k=3, largest=true"),
      {{1, 7, 3, 7, 3}}, {{7, 7, 3}, {1, 3, 2}});
}

// With so few values of the narrow types, nearly every choice is a tie, with the padding too.
TEST_P(SequenceTest, TopKOfLongRowsSortsOnlyTheirBestChunks) {
  for (const auto& [type, length, k, largest] : {std::tuple("f32", 70001, 50, true),
                                                 {"bf16", 5003, 7, false},
                                                 {"s8", 1500, 90, true},
                                                 {"u32", 1025, 1, true},
                                                 {"f64", 1100, 3, false}}) {
    EXPECT_OK(Check(ModuleWith(absl::Substitute(R"(
        x = T[3,$0] parameter(0)
        ROOT y = (T[3,$1], s32[3,$1]) topk(x), k=$1, largest=$2)",
                                                length, k, largest),
                               type)))
        << type;
    EXPECT_LT(program_.arena_bytes(), 200000);
  }
}

TEST_P(SequenceTest, IntegersAloneAreSortedWithoutPositions) {
  for (const char* type : {"s8", "u16", "s32", "u32"}) {
    for (const char* direction : {"LT", "GT"}) {
      EXPECT_OK(Check(ModuleWith(
          "x = T[700,3] parameter(0)\n ROOT y = T[700,3] sort(x), dimensions={0}, to_apply=order",
          type,
          absl::Substitute(R"(
          order {
            a = T[] parameter(0)
            b = T[] parameter(1)
            ROOT first = pred[] compare(a, b), direction=$0
          })",
                           direction))))
          << type << direction;
    }
  }
}

TEST_P(SequenceTest, RunningSumsCountTheirInitialValueOnce) {
  constexpr int kLength = 70'001;
  Numbers expected(3);
  for (int i = 0; i < kLength; ++i) {
    expected[0].push_back(5 + i + 1);
    expected[1].push_back(5 + kLength - i);
    if (i % 3 == 0) expected[2].push_back(5 + std::min(i + 1, 300));
  }
  ExpectResults(ModuleWith(R"(
      x = T[70001] parameter(0)
      five = T[] constant(5)
      forward = T[70001] reduce-window(x, five), window={size=70001 pad=70000_0}, to_apply=add
      backward = T[70001] reduce-window(x, five), window={size=70001 pad=0_70000}, to_apply=add
      sliding = T[23334] reduce-window(x, five), window={size=300 stride=3 pad=299_0}, to_apply=add
      ROOT all = (T[70001], T[70001], T[23334]) tuple(forward, backward, sliding))"),
                {std::vector<double>(kLength, 1)}, expected);
}

TEST_P(SequenceTest, ARunningFoldKeepsItsOperandsInOrder) {
  EXPECT_OK(Check(ModuleWith(R"(
      x = T[3,700] parameter(0)
      zero = T[] constant(0)
      a = T[3,700] reduce-window(x, zero), window={size=1x700 pad=0_0x699_0}, to_apply=last_nonzero
      b = T[3,601] reduce-window(x, zero), window={size=1x100}, to_apply=last_nonzero
      ROOT both = (T[3,700], T[3,601]) tuple(a, b))",
                             "s32", R"(
      last_nonzero {
        a = T[] parameter(0)
        b = T[] parameter(1)
        is_set = pred[] convert(b)
        ROOT last = T[] select(is_set, b, a)
      })")));
}

TEST_P(SequenceTest, ARunningSumSpelledAsAScanNeedsNoLoop) {
  ExpectResults(ModuleWith(R"(
      x = T[2,3] parameter(0)
      first = T[2] parameter(1)
      ROOT y = (T[2,3], T[2]) scan(x, first), dimensions={1}, num_carries=1, is_associative=true,
          to_apply=accumulate)",
                           "bf16", R"(
      accumulate {
        x = T[2] parameter(0)
        carry = T[2] parameter(1)
        sum = T[2] add(x, carry)
        ROOT both = (T[2], T[2]) tuple(sum, sum)
      })"),
                {{1, 2, 3, 4, 5, 6}, {10, 20}}, {{11, 13, 16, 24, 29, 35}, {16, 35}});
  EXPECT_THAT(DescribeThunks(program_), testing::Not(HasSubstr("repeat ")));
}

TEST_P(SequenceTest, AnyOtherScanVisitsItsSlicesInOrder) {
  ExpectResults(ModuleWith(R"(
      x = T[3] parameter(0)
      first = T[] parameter(1)
      ROOT y = (T[3,2], T[]) scan(x, first), dimensions={0}, num_carries=1, is_reverse=true,
          to_apply=step)",
                           "s32", R"(
      step {
        x = T[] parameter(0)
        carry = T[] parameter(1)
        twice = T[2] broadcast(carry), dimensions={}
        next = T[] subtract(x, carry)
        ROOT both = (T[2], T[]) tuple(twice, next)
      })"),
                {{100, 20, 3}, {1}}, {{18, 18, 2, 2, 1, 1}, {82}});
}

// The first words are the known answers that the generators' authors give for a zero key and
// counter.
TEST_P(SequenceTest, RandomBitsAreThreeFrysAndPhiloxs) {
  const auto generate = [](int count, std::string_view algorithm) {
    return ModuleWith(
        absl::Substitute("state = u64[2] parameter(0)\n ROOT y = (u64[2], u32[$0]) "
                         "rng-bit-generator(state), algorithm=$1",
                         count, algorithm));
  };
  ExpectResults(generate(2, "rng_three_fry"), {{0, 0}}, {{0, 1}, {0x6B200159, 0x99BA4EFE}});
  ExpectResults(generate(4, "rng_philox"), {{0, 0}},
                {{0, 1}, {0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}});
  for (const char* algorithm : {"rng_three_fry", "rng_philox"})
    EXPECT_OK(Check(generate(1001, algorithm)));
}

INSTANTIATE_FOR_DEVICES(SequenceTest);

}  // namespace
}  // namespace fusor

// Conditionals, loops and maps.

#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "ir/serialization/module_file.h"
#include "runtime/executable.h"
#include "tests/harness.h"

namespace fusor {
namespace {

using testing::HasSubstr;
using ControlFlowTest = DeviceTest;

constexpr std::string_view kBranches = R"(
    negated {
      x = T[2] parameter(0)
      ROOT y = T[2] negate(x)
    }
    same {
      ROOT x = T[2] parameter(0)
    }
    product {
      pair = (T[2], T[2]) parameter(0)
      x = T[2] get-tuple-element(pair), index=0
      y = T[2] get-tuple-element(pair), index=1
      ROOT z = T[2] multiply(x, y)
    })";

TEST_P(ControlFlowTest, APredChoosesBetweenTwoBranches) {
  const std::string hlo = ModuleWith(R"(
      p = pred[] parameter(0)
      x = T[2] parameter(1)
      ROOT y = T[2] conditional(p, x, x), true_computation=negated, false_computation=same)",
                                     "f32", kBranches);
  ExpectResults(hlo, {{1}, {2, 3}}, {{-2, -3}});
  ExpectResults(hlo, {{0}, {2, 3}}, {{2, 3}});
}

TEST_P(ControlFlowTest, AnIndexOutOfRangeTakesTheLastBranch) {
  const std::string hlo = ModuleWith(R"(
      i = s32[] parameter(0)
      x = T[2] parameter(1)
      y = T[2] parameter(2)
      pair = (T[2], T[2]) tuple(x, y)
      ROOT z = T[2] conditional(i, x, pair, y), branch_computations={negated, product, same})",
                                     "f32", kBranches);
  ExpectResults(hlo, {{0}, {2, 3}, {5, 7}}, {{-2, -3}});
  ExpectResults(hlo, {{1}, {2, 3}, {5, 7}}, {{10, 21}});
  for (const double index : {2, 3, -1}) ExpectResults(hlo, {{index}, {2, 3}, {5, 7}}, {{5, 7}});
}

// Writes Fibonacci numbers from place `start` on. Its state has a pair that trades places, an
// array that is updated, and a limit that stays as it is.
std::string Fibonacci(std::string_view start) {
  return absl::Substitute(R"(HloModule fibonacci
      step {
        state = $0 parameter(0)
        i = s32[] get-tuple-element(state), index=0
        a = s32[1] get-tuple-element(state), index=1
        b = s32[1] get-tuple-element(state), index=2
        all = s32[6] get-tuple-element(state), index=3
        limit = s32[] get-tuple-element(state), index=4
        one = s32[] constant(1)
        next = s32[] add(i, one)
        sum = s32[1] add(a, b)
        more = s32[6] dynamic-update-slice(all, sum, i)
        ROOT after = $0 tuple(next, b, sum, more, limit)
      }
      goes_on {
        state = $0 parameter(0)
        i = s32[] get-tuple-element(state), index=0
        limit = s32[] get-tuple-element(state), index=4
        ROOT less = pred[] compare(i, limit), direction=LT
      }
      ENTRY main {
        all = s32[6] parameter(0)
        i = s32[] $1
        one = s32[1] constant({1})
        limit = s32[] constant(5)
        before = $0 tuple(i, one, one, all, limit)
        after = $0 while(before), condition=goes_on, body=step
        ROOT both = ($0, s32[6]) tuple(after, all)
      })",
                          "(s32[], s32[1], s32[1], s32[6], s32[])", start);
}

TEST_P(ControlFlowTest, LoopsRunAnyNumberOfTimesAndLeaveTheirInputsAlone) {
  const std::vector<double> nines(6, 9);
  const std::map<int, Numbers> results = {{1, {{5}, {5}, {8}, {9, 2, 3, 5, 8, 9}, {5}, nines}},
                                          {2, {{5}, {3}, {5}, {9, 9, 2, 3, 5, 9}, {5}, nines}},
                                          {7, {{7}, {1}, {1}, nines, {5}, nines}}};
  for (const auto& [start, expected] : results) {
    ExpectResults(Fibonacci("parameter(1)"), {nines, {static_cast<double>(start)}}, expected);
    EXPECT_THAT(DescribeThunks(program_), HasSubstr("condition:"));
    ExpectResults(Fibonacci(absl::StrCat("constant(", start, ")")), {nines}, expected);
    EXPECT_THAT(DescribeThunks(program_),
                HasSubstr(absl::StrCat("repeat ", std::max(5 - start, 0), " times")));
  }
}

TEST_P(ControlFlowTest, ALoopUpdatesItsArrayInPlace) {
  ASSERT_OK(Check(Fibonacci("constant(0)")));
  const auto loop = std::ranges::find_if(program_.thunks(), &proto::Thunk::has_loop);
  ASSERT_NE(loop, program_.thunks().end());
  EXPECT_EQ(loop->loop().spare_offsets(3), -1);
  for (const proto::Thunk& thunk : loop->loop().body()) {
    EXPECT_FALSE(thunk.has_copy() && thunk.inputs(0).size() == 24) << DescribeThunks(program_);
  }
}

// Each trip saves three arrays, and adds a product to a matrix. The third array gets `$1`, and the
// matrix becomes `$2`.
constexpr std::string_view kRecurrence = R"(HloModule recurrence
    step {
      state = $0 parameter(0)
      i = s32[] get-tuple-element(state), index=0
      h = f32[1,2,8] get-tuple-element(state), index=1
      as = f32[6,2,8] get-tuple-element(state), index=2
      bs = f32[6,2,8] get-tuple-element(state), index=3
      cs = f32[6,2,8] get-tuple-element(state), index=4
      total = f32[8,8] get-tuple-element(state), index=5
      zero = s32[] constant(0)
      one = s32[] constant(1)
      next = s32[] add(i, one)
      a = f32[1,2,8] tanh(h)
      b = f32[1,2,8] cosine(h)
      old = f32[1,2,8] dynamic-slice(as, i, zero, zero), dynamic_slice_sizes={1,2,8}
      more_as = f32[6,2,8] dynamic-update-slice(as, a, i, zero, zero)
      more_bs = f32[6,2,8] dynamic-update-slice(bs, b, next, zero, zero)
      more_cs = f32[6,2,8] dynamic-update-slice(cs, $1, i, zero, zero)
      product = f32[8,8] dot(a, b), lhs_contracting_dims={0,1}, rhs_contracting_dims={0,1}
      turned = f32[8,8] transpose(product), dimensions={1,0}
      sum = f32[8,8] add(total, turned)
      ROOT after = $0 tuple(next, b, more_as, more_bs, more_cs, $2)
    }
    goes_on {
      state = $0 parameter(0)
      i = s32[] get-tuple-element(state), index=0
      six = s32[] constant(6)
      ROOT less = pred[] compare(i, six), direction=LT
    }
    ENTRY main {
      zero = s32[] constant(0)
      h = f32[1,2,8] parameter(0)
      stack = f32[6,2,8] parameter(1)
      total = f32[8,8] parameter(2)
      before = $0 tuple(zero, h, stack, stack, stack, total)
      ROOT after = $0 while(before), condition=goes_on, body=step
    })";

class RecurrenceTest : public DeviceTest {
 protected:
  static std::string Recurrence(std::string_view saved, std::string_view total) {
    return absl::Substitute(kRecurrence,
                            "(s32[], f32[1,2,8], f32[6,2,8], f32[6,2,8], f32[6,2,8], f32[8,8])",
                            saved, total);
  }

  const proto::WhileThunk& loop() const {
    return std::ranges::find_if(program_.thunks(), &proto::Thunk::has_loop)->loop();
  }
};

TEST_P(RecurrenceTest, ATripSavesItsArraysInOneLaunch) {
  ASSERT_OK(Check(Recurrence("h", "total")));
  EXPECT_THAT(DescribeThunks(program_), HasSubstr("bundle of 3"));
}

TEST_P(RecurrenceTest, UpdatesThatAreReadyTogetherShareALaunch) {
  ASSERT_OK(Check(absl::Substitute(R"(
      HloModule test
      plus {
        a = f32[] parameter(0)
        b = f32[] parameter(1)
        ROOT sum = f32[] add(a, b)
      }
      step {
        state = $0 parameter(0)
        i = s32[] get-tuple-element(state), index=0
        x = f32[1,8] get-tuple-element(state), index=1
        keys = f32[6,8] get-tuple-element(state), index=2
        values = f32[6,8] get-tuple-element(state), index=3
        origin = s32[] constant(0)
        v = f32[1,8] sine(x)
        more_keys = f32[6,8] dynamic-update-slice(keys, x, i, origin)
        more_values = f32[6,8] dynamic-update-slice(values, v, i, origin)
        terms = f32[6,8] multiply(more_keys, more_values)
        zero = f32[] constant(0)
        sum = f32[8] reduce(terms, zero), dimensions={0}, to_apply=plus
        y = f32[1,8] reshape(sum)
        one = s32[] constant(1)
        next = s32[] add(i, one)
        ROOT after = $0 tuple(next, y, more_keys, more_values)
      }
      goes_on {
        state = $0 parameter(0)
        i = s32[] get-tuple-element(state), index=0
        four = s32[] constant(4)
        ROOT less = pred[] compare(i, four), direction=LT
      }
      ENTRY main {
        zero = s32[] constant(0)
        x = f32[1,8] parameter(0)
        keys = f32[6,8] parameter(1)
        values = f32[6,8] parameter(2)
        before = $0 tuple(zero, x, keys, values)
        ROOT after = $0 while(before), condition=goes_on, body=step
      })",
                                   "(s32[], f32[1,8], f32[6,8], f32[6,8])")));
  EXPECT_THAT(DescribeThunks(program_), HasSubstr("bundle of 2"));
  EXPECT_EQ(loop().spare_offsets(2), -1);
  EXPECT_EQ(loop().spare_offsets(3), -1);
}

TEST_P(RecurrenceTest, AnUpdateMayReadWhatAnotherOverwrites) {
  ASSERT_OK(Check(Recurrence("old", "total")));
  EXPECT_EQ(loop().spare_offsets(3), -1);
  EXPECT_EQ(loop().spare_offsets(4), -1);
}

TEST_P(RecurrenceTest, ASumOfProductsIsOneProductAfterTheLoop) {
  ASSERT_OK(Check(Recurrence("h", "sum")));
  for (const proto::Thunk& thunk : loop().body()) {
    for (const proto::BufferSlice& output : thunk.outputs())
      EXPECT_NE(output.size(), 8 * 8 * 4) << DescribeThunks(program_);
  }
}

INSTANTIATE_FOR_DEVICES(RecurrenceTest);

TEST_P(ControlFlowTest, ABarrierPassesAnythingThrough) {
  EXPECT_OK(Check(ModuleWith(R"(
      x = T[4,6] parameter(0)
      zero = T[] constant(0)
      ones = T[2] constant({1, 1})
      y = T[4,6] tanh(x)
      sums = T[4] reduce(y, zero), dimensions={1}, to_apply=guarded_add
      inner = (T[4,6], T[]) tuple(y, zero)
      all = (T[4,6], (T[4,6], T[]), T[2], T[4], T[4,6]) tuple(x, inner, ones, sums, y)
      once = (T[4,6], (T[4,6], T[]), T[2], T[4], T[4,6]) opt-barrier(all)
      ROOT twice = (T[4,6], (T[4,6], T[]), T[2], T[4], T[4,6]) opt-barrier(once))",
                             "f32", R"(
      guarded_add {
        a = T[] parameter(0)
        b = T[] parameter(1)
        same = T[] opt-barrier(b)
        ROOT c = T[] add(a, same)
      })")));
}

TEST_P(ControlFlowTest, ALongLoopIsReplayedWhereverItsBuffersLie) {
  for (const int trips : {300, 301}) {
    const std::string hlo = ModuleWith(absl::Substitute(R"(
        x = T[$0,64,64] parameter(0)
        first = T[64,64] parameter(1)
        ROOT y = (T[$0,64,64], T[64,64]) scan(x, first), dimensions={0}, num_carries=1, to_apply=step)",
                                                        trips),
                                       "f32", R"(
        step {
          x = T[64,64] parameter(0)
          carry = T[64,64] parameter(1)
          product = T[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}
          next = T[64,64] subtract(product, carry)
          ROOT both = (T[64,64], T[64,64]) tuple(carry, next)
        })");
    // With x all ones, the carry goes from 1 to 63 and back.
    const Literal x = Literal::OfNumbers({Type::kF32, {trips, 64, 64}},
                                         std::vector<double>(size_t{4096} * trips, 1));
    const Literal first = Literal::OfNumbers({Type::kF32, {64, 64}}, std::vector<double>(4096, 1));
    ASSERT_OK_AND_ASSIGN(Module module, ParseModule(hlo));
    ASSERT_OK_AND_ASSIGN(program_, Compile(module, {device_->description()}));
    ASSERT_OK_AND_ASSIGN(Executable executable, Executable::Load(*device_, program_));
    std::vector<DeviceBuffer> obstacles;
    for (int run = 0; run < 2; ++run) {
      ASSERT_OK_AND_ASSIGN(const Leaves results, executable.Run({x, first}));
      for (int64_t i = 0; i < trips; ++i)
        ASSERT_EQ(results[0].GetNumber(4096 * i + 7), i % 2 == 0 ? 1 : 63) << i;
      EXPECT_EQ(results[1].GetNumber(7), trips % 2 == 0 ? 1 : 63);
      ASSERT_OK_AND_ASSIGN(obstacles.emplace_back(), device_->Allocate(x.shape().bytes()));
    }
  }
}

TEST_P(ControlFlowTest, AMapsFunctionMayHoldAnything) {
  ExpectResults(ModuleWith(R"(
      x = T[2,2] parameter(0)
      ROOT y = T[2,2] map(x), dimensions={0,1}, to_apply=tripled)",
                           "f32", R"(
      tripled {
        x = T[] parameter(0)
        copies = T[3] broadcast(x), dimensions={}
        zero = T[] constant(0)
        ROOT sum = T[] reduce(copies, zero), dimensions={0}, to_apply=add
      })"),
                {{1, 2, 3, 4}}, {{3, 6, 9, 12}});
}

INSTANTIATE_FOR_DEVICES(ControlFlowTest);

}  // namespace
}  // namespace fusor

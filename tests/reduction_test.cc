// Reductions that repeat a smaller fold, load a matrix early, or share loads among neighbours.

#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "tests/harness.h"

namespace fusor {
namespace {

using testing::HasSubstr;
using ReductionTest = DeviceTest;

// A layer norm of x[rows,depth], as `normal`, and then `rest`.
std::string AfterNorm(int rows, int depth, std::string_view type, std::string_view rest) {
  return ModuleWith(absl::Substitute(R"(
      x = T[$0,$1] parameter(0)
      wide = f32[$0,$1] convert(x)
      ones = f32[$0] parameter(1)
      norm = (f32[$0,$1], f32[$0], f32[$0]) batch-norm-training(wide, ones, ones), epsilon=0.01, feature_index=0
      unrounded = f32[$0,$1] get-tuple-element(norm), index=0
      normal = T[$0,$1] convert(unrounded)
      $2)",
                                     rows, depth, rest),
                    type);
}

TEST_P(ReductionTest, ANormRunsInsideAProductWithOneRow) {
  for (const auto& [rows, depth, columns, type] :
       {std::tuple(1, 256, 40, "bf16"), {1, 203, 203, "f32"}, {2, 96, 13, "f16"}}) {
    for (const bool is_transposed : {false, true}) {
      const std::string product = absl::Substitute(
          R"(w = T[$0,$1] parameter(2)
             ROOT y = T[$2,$3] dot(normal, w), lhs_contracting_dims={1}, rhs_contracting_dims={$4})",
          is_transposed ? columns : depth, is_transposed ? depth : columns, rows, columns,
          is_transposed ? 1 : 0);
      CheckEveryKindOfPlan(AfterNorm(rows, depth, type, product));
      EXPECT_EQ(program_.thunks_size(), rows == 1 ? 1 : 2) << product << DescribeThunks(program_);
    }
  }
}

TEST_P(ReductionTest, EachHeadRepeatsItsOwnSoftmax) {
  for (const int width : {16, 6}) {
    CheckEveryKindOfPlan(ModuleWith(absl::Substitute(R"(
        scores = T[3,70] parameter(0)
        values = T[3,70,$0] parameter(1)
        lowest = T[] constant(-inf)
        zero = T[] constant(0)
        peak = T[3] reduce(scores, lowest), dimensions={1}, to_apply=maximum
        peaks = T[3,70] broadcast(peak), dimensions={0}
        shifted = T[3,70] subtract(scores, peaks)
        e = T[3,70] exponential(shifted)
        total = T[3] reduce(e, zero), dimensions={1}, to_apply=add
        totals = T[3,70] broadcast(total), dimensions={0}
        weights = T[3,70] divide(e, totals)
        ROOT y = T[3,$0] dot(weights, values), lhs_batch_dims={0}, rhs_batch_dims={0},
            lhs_contracting_dims={1}, rhs_contracting_dims={1})",
                                                     width)));
    EXPECT_EQ(program_.thunks_size(), 1) << DescribeThunks(program_);
  }
}

TEST_P(ReductionTest, AFoldIsNotRepeatedIfAGroupNeedsSeveralOfItsResults) {
  for (const char* rest : {// The product runs across the norm's rows.
                           R"(w = T[24,5] parameter(2)
              ROOT y = T[24,5] dot(normal, w), lhs_contracting_dims={0}, rhs_contracting_dims={0})",
                           // Each group reads the rows of two.
                           R"(w = T[24,5] parameter(2)
              turned = T[24,24] reverse(normal), dimensions={0}
              sum = T[24,24] add(normal, turned)
              ROOT y = T[24,5] dot(sum, w), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
                           // No group reads the last rows, whose means are results too.
                           R"(w = T[24,30] parameter(2)
              first = T[1,24] slice(normal), slice={[0:1], [0:24]}
              y = T[1,30] dot(first, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
              mean = f32[24] get-tuple-element(norm), index=1
              ROOT both = (T[1,30], f32[24]) tuple(y, mean))"}) {
    CheckEveryKindOfPlan(AfterNorm(24, 24, "f32", rest));
    EXPECT_GT(program_.thunks_size(), 1) << rest;
  }
}

// On a GPU the kernels overlap, and each trip overwrites rows that the last one read.
TEST_P(ReductionTest, AMatrixIsNotLoadedBeforeItIsWritten) {
  EXPECT_OK(Check(ModuleWith(R"(
      x = T[1,64] parameter(0)
      w = T[64,64] parameter(1)
      start = s32[] constant(0)
      first = (s32[], T[1,64], T[64,64]) tuple(start, x, w)
      ROOT last = (s32[], T[1,64], T[64,64]) while(first), condition=more, body=trip)",
                             "f64", R"(
      more {
        state = (s32[], T[1,64], T[64,64]) parameter(0)
        i = s32[] get-tuple-element(state), index=0
        end = s32[] constant(40)
        ROOT more = pred[] compare(i, end), direction=LT
      }
      trip {
        state = (s32[], T[1,64], T[64,64]) parameter(0)
        i = s32[] get-tuple-element(state), index=0
        x = T[1,64] get-tuple-element(state), index=1
        w = T[64,64] get-tuple-element(state), index=2
        zero = s32[] constant(0)
        one = s32[] constant(1)
        row = T[1,64] cosine(x)
        updated = T[64,64] dynamic-update-slice(w, row, i, zero)
        across = T[1,64] dot(row, updated), lhs_contracting_dims={1}, rhs_contracting_dims={1}
        down = T[1,64] dot(across, updated), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        small = T[] constant(1e-4)
        smalls = T[1,64] broadcast(small), dimensions={}
        y = T[1,64] multiply(down, smalls)
        next = s32[] add(i, one)
        ROOT after = (s32[], T[1,64], T[64,64]) tuple(next, y, updated)
      })")));
}

TEST_P(ReductionTest, NeighboursShareTheTapsOfAWindowBeforeANorm) {
  for (const auto& [input, taps, window] : {
           std::tuple("3,14,28,12", "3,3", "size=3x3 pad=1_1x1_1"),
           {"3,7,14,12", "5,5", "size=5x5 pad=2_3x2_3 lhs_dilate=2x2 rhs_reversal=1x1"},
       }) {
    kinds_run_.clear();
    CheckEveryKindOfPlan(ModuleWith(absl::Substitute(R"(
        x = T[$0] parameter(0)
        w = T[$1,1,12] parameter(1)
        scale = f32[12] parameter(2)
        y = T[3,14,28,12] convolution(x, w), window={$2}, dim_labels=b01f_01io->b01f, feature_group_count=12
        ROOT norm = (T[3,14,28,12], f32[12], f32[12]) batch-norm-training(y, scale, scale), epsilon=1e-3, feature_index=3)",
                                                     input, taps, window)));
    EXPECT_THAT(kinds_run_, testing::Contains(HasSubstr("patch "))) << window;
  }
}

INSTANTIATE_FOR_DEVICES(ReductionTest);

}  // namespace
}  // namespace fusor

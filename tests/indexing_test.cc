// Gathers, scatters and dynamic slices.

#include "tests/harness.h"

namespace fusor {
namespace {

using IndexingTest = DeviceTest;

TEST_P(IndexingTest, ABatchingGatherStaysInItsRowAndClamps) {
  ExpectResults(ModuleWith(R"(
      x = T[2,4] parameter(0)
      i = s32[3,2] parameter(1)
      ROOT y = T[3,2,2] gather(x, i), offset_dims={2}, collapsed_slice_dims={}, start_index_map={1},
          operand_batching_dims={0}, start_indices_batching_dims={1}, index_vector_dim=2,
          slice_sizes={1,2})"),
                {{10, 11, 12, 13, 20, 21, 22, 23}, {1, 0, -5, 2, 3, 99}},
                {{11, 12, 20, 21, 10, 11, 22, 23, 12, 13, 22, 23}});
}

TEST_P(IndexingTest, GathersUnderEveryKindOfPlan) {
  CheckEveryKindOfPlan(ModuleWith(R"(
      x = T[9,40] parameter(0)
      i = u8[200] parameter(1)
      rows = T[200,40] gather(x, i), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0},
          index_vector_dim=1, slice_sizes={1,40}
      columns = T[9,200] gather(x, i), offset_dims={0}, collapsed_slice_dims={1},
          start_index_map={1}, index_vector_dim=1, slice_sizes={9,1}
      zero = T[] constant(0)
      sums = T[9] reduce(columns, zero), dimensions={1}, to_apply=add
      ROOT all = (T[200,40], T[9,200], T[9]) tuple(rows, columns, sums))"));
}

TEST_P(IndexingTest, AScatterAppliesOverlappingWindowsInOrderAndDropsThoseOutside) {
  ExpectResults(ModuleWith(R"(
      x = T[5] parameter(0)
      i = s64[5] parameter(1)
      u = T[5,2] parameter(2)
      ROOT y = T[5] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=append_digit)",
                           "s32", R"(
      append_digit {
        number = T[] parameter(0)
        digit = T[] parameter(1)
        ten = T[] constant(10)
        tens = T[] multiply(number, ten)
        ROOT longer = T[] add(tens, digit)
      })"),
                {{9, 9, 9, 9, 9}, {1, 4, 0, 4294967296, 1}, {1, 2, 8, 8, 3, 4, 8, 8, 5, 6}},
                {{93, 9145, 926, 9, 9}});
}

TEST_P(IndexingTest, AVariadicScatterReadsEveryOldTarget) {
  ExpectResults(ModuleWith(R"(
      best = T[2] parameter(0)
      owners = s32[2] parameter(1)
      i = s32[3] parameter(2)
      bids = T[3] parameter(3)
      bidders = s32[3] iota(), iota_dimension=0
      ROOT y = (T[2], s32[2]) scatter(best, owners, i, bids, bidders), update_window_dims={},
          inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1,
          to_apply=outbid)",
                           "f32", R"(
      outbid {
        best = T[] parameter(0)
        owner = s32[] parameter(1)
        bid = T[] parameter(2)
        bidder = s32[] parameter(3)
        wins = pred[] compare(bid, best), direction=GT
        price = T[] maximum(best, bid)
        winner = s32[] select(wins, bidder, owner)
        ROOT both = (T[], s32[]) tuple(price, winner)
      })"),
                {{5, 5}, {-1, -1}, {1, 0, 1}, {8, 4, 7}}, {{5, 8}, {-1, 0}});
}

TEST_P(IndexingTest, LongRunsOfUpdatesSumInF32) {
  for (const char* type : {"f16", "f32", "s8"}) {
    EXPECT_OK(Check(ModuleWith(R"(
        x = T[8,24] parameter(0)
        i = s32[5000] parameter(1)
        u = T[5000,24] parameter(2)
        ROOT y = T[8,24] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add)",
                               type)))
        << type;
  }
}

TEST_P(IndexingTest, AnUpdateMayComeFromItsOwnTarget) {
  ExpectResults(ModuleWith(R"(
      x = T[6] parameter(0)
      i = u64[] parameter(1)
      target = T[6] negate(x)
      front = T[4] slice(target), slice={[0:4]}
      ROOT y = T[6] dynamic-update-slice(target, front, i))"),
                {{1, 2, 3, 4, 5, 6}, {1e18}}, {{-1, -2, -1, -2, -3, -4}});
}

INSTANTIATE_FOR_DEVICES(IndexingTest);

}  // namespace
}  // namespace fusor

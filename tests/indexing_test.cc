// Gathers, scatters and dynamic slices.

#include <numeric>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "support/arithmetic.h"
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

TEST_P(IndexingTest, EachColumnIsReadWhereItsOwnReductionSays) {
  CheckEveryKindOfPlan(R"(HloModule m
      larger { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT c = s32[] maximum(a, b) }
      ENTRY e {
        x = f32[10,64] parameter(0)
        rows = s32[3,64] parameter(1)
        zero = s32[] constant(0)
        last = s32[64] reduce(rows, zero), dimensions={0}, to_apply=larger
        ROOT y = f32[64] gather(x, last), offset_dims={}, collapsed_slice_dims={0},
            start_index_map={0}, operand_batching_dims={1}, start_indices_batching_dims={0},
            index_vector_dim=1, slice_sizes={1,1}
      })");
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

// Small whole numbers add up exactly in any order. Runs begin and end on the seams between chunks
// of every level, and on either side of them.
TEST_P(IndexingTest, RunsOfEveryLengthAreFoldedOnce) {
  std::vector<double> keys;
  for (int key = -1; const int length : {3, 29, 32, 1, 31, 33, 895, 1024, 1, 2100, 64, 2, 5})
    keys.insert(keys.end(), length, 2 * key++ + 1);
  std::shuffle(keys.begin(), keys.end(), std::mt19937());
  const auto count = std::ssize(keys);
  const std::string functions = R"(
      last {
        a = T[] parameter(0)
        ROOT b = T[] parameter(1)
      })";
  // A small target fetches its updates, and a large one is updated in place.
  for (const int64_t places : {20, 20001, 2000003}) {
    const int64_t width = places < 100000 ? 4 : 1;
    std::vector<double> updates(count * width);
    for (size_t i = 0; i < updates.size(); ++i) updates[i] = static_cast<double>(i * i % 13);
    for (const std::string function : {"add", "maximum", "last"}) {
      const std::vector<double> target(places * width, 2);
      std::vector<double> expected = target;
      for (int64_t i = 0; i < count * width; ++i) {
        const auto place = static_cast<int64_t>(keys[i / width]);
        if (place < 0 || place >= places) continue;
        double& value = expected[place * width + i % width];
        value = function == "add"    ? value + updates[i]
                : function == "last" ? updates[i]
                                     : std::max(value, updates[i]);
      }
      ExpectResults(ModuleWith(absl::Substitute(R"(
          x = T[$0,$1] parameter(0)
          i = s64[$2] parameter(1)
          u = T[$2,$1] parameter(2)
          ROOT y = T[$0,$1] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={0},
              scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=$3)",
                                                places, width, count, function),
                               "f32", functions),
                    {target, keys, updates}, {expected});
    }
  }
}

// Runs end at the seams between batches, and each batch has indices that are dropped.
TEST_P(IndexingTest, EachBatchOfAScatterKeepsToItsOwnPlaces) {
  const std::string last = "last { a = T[] parameter(0)  ROOT b = T[] parameter(1) }";
  for (const auto [places, count] : {std::pair{3, 7}, {3, 1100}, {70, 45}, {900, 7}, {900, 101}}) {
    for (const int along : {0, 1, 2}) {
      const auto sizes = [&](int size) {
        Dims dims = {3, 2};
        dims.insert(dims.begin() + along, size);
        return dims;
      };
      Literal indices({Type::kS32, sizes(count)});
      const std::vector<int64_t> keys = {-1, 0, 0, 0, 1, places - 1, places - 1, places};
      std::mt19937 random;
      for (int64_t i = 0; i < indices.shape().count(); ++i)
        indices.Set(i, Scalar::Integer(keys[random() % keys.size()]));
      const auto counting = [](const Dims& dims) {
        std::vector<double> numbers(Product(dims));
        std::iota(numbers.begin(), numbers.end(), 1);
        return Literal::OfNumbers({Type::kS32, dims}, numbers);
      };
      for (const char* function : {"add", "last"}) {
        const std::string module =
            absl::Substitute(R"(
            x = T[$0] parameter(0)
            i = s32[$1] parameter(1)
            u = T[$1] parameter(2)
            ROOT y = T[$0] scatter(x, i, u), update_window_dims={}, inserted_window_dims={$2},
                scatter_dims_to_operand_dims={$2}, input_batching_dims={$3},
                scatter_indices_batching_dims={$3}, index_vector_dim=3, to_apply=$4)",
                             absl::StrJoin(sizes(places), ","), absl::StrJoin(sizes(count), ","),
                             along, absl::StrJoin(OtherDimensions(3, {along}), ","), function);
        EXPECT_OK(Check(ModuleWith(module, "s32", last),
                        {counting(sizes(places)), indices, counting(sizes(count))}))
            << module;
      }
    }
  }
}

// The middle batch dimension has indices of its own, and the others share theirs.
TEST_P(IndexingTest, BatchesThatShareIndicesMoveAsWindows) {
  CheckEveryKindOfPlan(ModuleWith(R"(
      x = T[2,5,3,8] parameter(0)
      own = s32[3,40] parameter(1)
      spread = s32[2,4,3,40,2] broadcast(own), dimensions={2,3}
      i = s32[8,3,40,2] reshape(spread)
      y = T[8,3,40,2] gather(x, i), offset_dims={}, collapsed_slice_dims={1}, start_index_map={1},
          operand_batching_dims={0,2,3}, start_indices_batching_dims={3,1,0}, index_vector_dim=4,
          slice_sizes={1,1,1,1}
      z = T[2,5,3,8] scatter(x, i, y), update_window_dims={}, inserted_window_dims={1},
          scatter_dims_to_operand_dims={1}, input_batching_dims={0,2,3},
          scatter_indices_batching_dims={3,1,0}, index_vector_dim=4, to_apply=add
      ROOT both = (T[8,3,40,2], T[2,5,3,8]) tuple(y, z))"));
}

TEST_P(IndexingTest, OnlyASumCountsTheRepeatsOfABroadcast) {
  ExpectResults(ModuleWith(R"(
      x = T[2,3] parameter(0)
      spread = T[2,4,3,2] broadcast(x), dimensions={0,2}
      rows = T[2,4,6] reshape(spread)
      two = T[] constant(2)
      most = T[2] reduce(rows, two), dimensions={1,2}, to_apply=maximum
      sums = T[2] reduce(rows, two), dimensions={1,2}, to_apply=add
      ROOT both = (T[2], T[2]) tuple(most, sums))"),
                {{1, 5, 3, -1, 0, 1}}, {{5, 2}, {74, 2}});
}

TEST_P(IndexingTest, AOneHotRowSumsToItsHotValueUnlessTheLabelIsOutside) {
  ExpectResults(ModuleWith(R"(
      labels = s64[6] parameter(0)
      weights = T[6] parameter(1)
      classes = s64[6,100] iota(), iota_dimension=1
      wanted = s64[6,100] broadcast(labels), dimensions={0}
      is_hot = pred[6,100] compare(wanted, classes), direction=EQ
      seven = T[] constant(7)
      hot = T[6,100] broadcast(seven), dimensions={}
      cold = T[6,100] broadcast(weights), dimensions={0}
      rows = T[6,100] select(is_hot, hot, cold)
      ROOT sums = T[6] reduce(rows, seven), dimensions={1}, to_apply=add)"),
                {{0, 99, 100, -1, 4294967296, 5}, {0, 1, 1, 2, 0, INFINITY}},
                {{14, 113, 107, 207, 7, INFINITY}});
}

TEST_P(IndexingTest, AScatterAlongAnInnerDimensionFusesUnderEveryKindOfPlan) {
  CheckEveryKindOfPlan(ModuleWith(R"(
      x = T[6,9,8] parameter(0)
      i = s32[70] parameter(1)
      u = T[6,9,70] parameter(2)
      v = T[6,70,8] parameter(3)
      y = T[6,9,8] scatter(x, i, u), update_window_dims={0,1}, inserted_window_dims={2},
          scatter_dims_to_operand_dims={2}, index_vector_dim=1, to_apply=add
      ROOT z = T[6,9,8] scatter(y, i, v), update_window_dims={0,2}, inserted_window_dims={1},
          scatter_dims_to_operand_dims={1}, index_vector_dim=1, to_apply=maximum)",
                                  "bf16"));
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

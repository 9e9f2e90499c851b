// Loops that write a row of a cache, and multiply a vector by it.

#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "tests/harness.h"

namespace fusor {
namespace {

// `update` makes `cache` from `old` and `x`. Its position `at` starts before the cache's first row,
// and ends beyond the last.
std::string Decoder(std::string_view index_type, std::string_view update) {
  return absl::Substitute(R"(
      HloModule test
      replace {
        a = f32[] parameter(0)
        ROOT b = f32[] parameter(1)
      }
      plus {
        a = f32[] parameter(0)
        b = f32[] parameter(1)
        ROOT sum = f32[] add(a, b)
      }
      step {
        state = $0 parameter(0)
        i = s32[] get-tuple-element(state), index=0
        x = f32[3,8] get-tuple-element(state), index=1
        old = f32[3,5,8] get-tuple-element(state), index=2
        at = $1[] convert(i)
        origin = $1[] constant(0)
        $2
        weights = f32[3,5] slice(x), slice={[0:3], [0:5]}
        mixed = f32[3,8] dot(weights, cache), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_contracting_dims={1}
        y = f32[3,8] tanh(mixed)
        one = s32[] constant(1)
        next = s32[] add(i, one)
        ROOT after = $0 tuple(next, y, cache)
      }
      goes_on {
        state = $0 parameter(0)
        i = s32[] get-tuple-element(state), index=0
        end = s32[] constant(7)
        ROOT less = pred[] compare(i, end), direction=LT
      }
      ENTRY main {
        start = s32[] constant(-2)
        x = f32[3,8] parameter(0)
        cache = f32[3,5,8] parameter(1)
        before = $0 tuple(start, x, cache)
        ROOT after = $0 while(before), condition=goes_on, body=step
      })",
                          "(s32[], f32[3,8], f32[3,5,8])", index_type, update);
}

constexpr std::string_view kUpdateSlice = R"(
    row = f32[3,1,8] reshape(x)
    cache = f32[3,5,8] dynamic-update-slice(old, row, at, at, origin))";

std::string Scatter(std::string_view function) {
  return absl::StrCat(R"(
      cache = f32[3,5,8] scatter(old, at, x), update_window_dims={0,1}, inserted_window_dims={1}, scatter_dims_to_operand_dims={1}, index_vector_dim=0, to_apply=)",
                      function);
}

class DecodeTest : public DeviceTest {
 protected:
  // Whether the cache is updated after the product, and still in place.
  bool IsForwarded() const {
    const auto& loop = std::ranges::find_if(program_.thunks(), &proto::Thunk::has_loop)->loop();
    const std::string thunks = DescribeThunks(program_);
    return loop.spare_offsets(2) == -1 &&
           thunks.find("reduction") < std::min(thunks.find("scatter"), thunks.find("bundle"));
  }
};

TEST_P(DecodeTest, AProductSelectsTheNewRowWhereverItIsPut) {
  for (const char* index_type : {"s32", "s8", "u32", "u64"}) {
    for (const std::string& update : {std::string(kUpdateSlice), Scatter("replace")}) {
      ASSERT_OK(Check(Decoder(index_type, update))) << index_type << update;
      EXPECT_TRUE(IsForwarded()) << DescribeThunks(program_);
    }
  }
}

TEST_P(DecodeTest, ARowMayHaveSeveralPositions) {
  ASSERT_OK(Check(Decoder("s32", R"(
      row = f32[1,8] slice(x), slice={[1:2], [0:8]}
      first = s32[1] reshape(at)
      second = s32[1] multiply(first, first)
      place = s32[2] concatenate(second, first), dimensions={0}
      cache = f32[3,5,8] scatter(old, place, row), update_window_dims={0,1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={1,0}, index_vector_dim=0, to_apply=replace)")));
  EXPECT_TRUE(IsForwarded()) << DescribeThunks(program_);
}

TEST_P(DecodeTest, OtherUpdatesComeBeforeTheProduct) {
  for (const std::string& update : {Scatter("plus"), std::string(R"(
           rows = f32[3,2,8] broadcast(x), dimensions={0,2}
           cache = f32[3,5,8] dynamic-update-slice(old, rows, origin, at, origin))")}) {
    ASSERT_OK(Check(Decoder("s32", update))) << update;
    EXPECT_FALSE(IsForwarded()) << DescribeThunks(program_);
  }
}

INSTANTIATE_FOR_DEVICES(DecodeTest);

}  // namespace
}  // namespace fusor

#include "ir/testing.h"

namespace fusor {
namespace {

absl::StatusOr<Module> WithRoot(std::string_view root) {
  return ParseModule(ModuleWith(absl::StrCat(R"(
      x = T[4,6] parameter(0)
      v = T[6] parameter(1)
      s = T[] parameter(2)
      i = s32[4,6] parameter(3)
      k = s32[] parameter(4)
      pair = (T[6], T[]) tuple(v, s)
      ROOT bad = )",
                                             root)));
}

TEST(VerifierTest, AnErrorNamesTheInstructionAndTheCause) {
  for (const auto& [root, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"T[4,6] add(x)", "add takes 2 operand(s); got 1"},
           {"T[4,6] add(x, i)", "operand 1 (i) must be f32[4,6]; got s32[4,6]"},
           {"T[6] negate(pair)", "must be an array"},
           {"s32[4,6] sqrt(i)", "sqrt is not defined on s32"},
           {"T[6,4] negate(x)", "its shape is f32[6,4], but this negate gives f32[4,6]"},
           {"T[25] reshape(x)", "cannot reshape"},
           {"T[6,4] transpose(x), dimensions={1,1}", "must be distinct dimensions"},
           {"T[4,6] broadcast(v), dimensions={0}", "must be f32[4]"},
           {"T[7] slice(v), slice={[0:7]}", "does not fit dimension 0"},
           {"T[0] pad(v, s), padding=-4_-4", "does not fit dimension 0"},
           {"T[4] reduce(x, s), dimensions={1}, to_apply=ge", "computation ge must be"},
           {"T[6] reduce-window(v, s), window={size=0}, to_apply=add", "must be positive"},
           {"T[] get-tuple-element(pair), index=2", "has no tuple element 2"},
           {"T[4,6] batch-norm-inference(x, v, v, v, v), epsilon=1, feature_index=2",
            "feature_index 2"},
           {"T[9999999,9999999] broadcast(s), dimensions={}", "over the limit"},
           {"T[] parameter(9)", "no gaps or repeats"},
       }) {
    EXPECT_THAT(WithRoot(root), testing::AllOf(FailsWith("instruction bad"), FailsWith(cause)))
        << root;
  }
}

TEST(VerifierTest, FusorsOwnOpcodesAreNotInput) {
  EXPECT_THAT(WithRoot("(T[4], T[4]) moments(x), dimensions={1}"),
              FailsWith("moments is not supported"));
}

}  // namespace
}  // namespace fusor

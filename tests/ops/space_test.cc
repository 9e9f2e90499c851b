#include "tests/ops/op_harness.h"

namespace fusor {
namespace {

using SpaceOpTest = OpTest;

Array Letters(Dims dims, std::string_view text) {
  return {std::move(dims), {text.begin(), text.end()}};
}

TEST_P(SpaceOpTest, DepthToSpaceAndBackInBothOrders) {
  const Array deep = Letters({1, 2, 2, 8}, "abcdefghijklmnopqrstuvwxyz012345");
  const std::map<std::string_view, Array> wide = {
      {"default", Letters({1, 4, 4, 2}, "aebfimjncgdhkolpqurvy2z3swtx0415")},
      {"tensorflow", Letters({1, 4, 4, 2}, "abcdijklefghmnopqrstyz01uvwx2345")}};
  for (const auto& [order, image] : wide) {
    ExpectOp({"depth_to_space", {deep}, {{"block", 2}, {"order", order}}}, {image});
    ExpectOp({"space_to_depth", {image}, {{"block", 2}, {"order", order}}}, {deep});
  }
}

TEST_P(SpaceOpTest, AnOddBlockOnAnOblongImage) {
  const Array deep = Array::Random({2, 2, 3, 18});
  const Array wide = Array::Of({2, 6, 9, 2}, [&](Point p) {
    return deep.at({p[0], p[1] / 3, p[2] / 3, p[3] * 9 + p[1] % 3 * 3 + p[2] % 3});
  });
  ExpectOp({"depth_to_space", {deep}, {{"block", 3}}}, {wide});
  ExpectOp({"space_to_depth", {wide}, {{"block", 3}}}, {deep});
}

TEST_P(SpaceOpTest, ReshapeKeepsTheOrderOfYXAndDepth) {
  ExpectOp({"reshape", {Letters({1, 2, 1, 8}, "abcdefghijklmnop")}, {{"size", {4, 2, 2}}}},
           {Letters({1, 4, 2, 2}, "abcdefghijklmnop")});
}

TEST_P(SpaceOpTest, PadAndSliceMoveEachEdge) {
  const Array inner = Array::Random({2, 2, 3, 2});
  const Array outer = Array::Of({2, 9, 6, 2}, [&](Point p) {
    const Dims source = {p[0], p[1] - 3, p[2] - 1, p[3]};
    return inner.Contains(source) ? inner.at(source) : 0;
  });
  const OpOptions edges = {{"left", 1}, {"right", 2}, {"top", 3}, {"bottom", 4}};
  ExpectOp({"xy_pad", {inner}, edges}, {outer});
  ExpectOp({"xy_slice", {outer}, edges}, {inner});
}

TEST_P(SpaceOpTest, BroadcastTilesTheWholeImage) {
  ExpectOp({"xy_broadcast", {Letters({1, 1, 2, 1}, "AB")}, {{"replicate_x", 3}}},
           {Letters({1, 1, 6, 1}, "ABABAB")});
  ExpectOp(
      {"xy_broadcast", {Letters({1, 2, 1, 2}, "AaBb")}, {{"replicate_x", 2}, {"replicate_y", 2}}},
      {Letters({1, 4, 2, 2}, "AaAaBbBbAaAaBbBb")});
}

TEST_P(SpaceOpTest, ConcatenatesAlongDepthXAndY) {
  const Array first = Letters({1, 2, 1, 2}, "abcd");
  const Array second = Letters({1, 2, 1, 2}, "ABCD");
  ExpectOp({"depth_concatenate", {first, Letters({1, 2, 1, 1}, "12"), second}},
           {Letters({1, 2, 1, 5}, "ab1ABcd2CD")});
  ExpectOp({"space_concatenate", {first, second}, {{"direction", "x"}}},
           {Letters({1, 2, 2, 2}, "abABcdCD")});
  ExpectOp({"space_concatenate", {first, second}, {{"direction", "y"}}},
           {Letters({1, 4, 1, 2}, "abcdABCD")});
}

INSTANTIATE_FOR_ROUTES(SpaceOpTest);

}  // namespace
}  // namespace fusor

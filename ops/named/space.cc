// The ops that only move the pixels of images. Each becomes one index map.

#include "ops/op_call.h"

namespace fusor {
namespace {

// Works on operand 0 as [batch, y, x, depth], whatever its layout.
class Canvas {
 public:
  static absl::StatusOr<Canvas> Of(OpCall& call) {
    RETURN_IF_ERROR(call.Takes({"x"}));
    ASSIGN_OR_RETURN(const Image image, call.ImageAt(0, 2, 2));
    return Canvas(call.builder(), image);
  }

  // Views the pixels as `from`, permutes those dimensions, and views the result as `to`.
  Arrays Permute(const Dims& from, const Dims& order, const Dims& to) const {
    return Finish(b.Transpose(b.Reshape(pixels, from), order), to);
  }
  Arrays Finish(Instruction* result, const Dims& dims) const {
    return Finish(b.Reshape(result, dims));
  }
  Arrays Finish(Instruction* result) const { return {b.Untranspose(result, order_)}; }

  Builder& b;
  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t depth;
  Instruction* pixels;

 private:
  Canvas(Builder& builder, const Image& image)
      : b(builder),
        batch(image.batch()),
        height(image.Size()[0]),
        width(image.Size()[1]),
        depth(image.depth()),
        order_(image.channels_last ? Dims{0, 1, 2, 3} : Dims{0, 2, 3, 1}) {
    pixels = b.Transpose(image.array, order_);
  }

  Dims order_;
};

// Keeps products with an array's dimensions from overflowing.
constexpr int64_t kMaxFactor = 1 << 18;

int64_t ReadBlock(OpCall& call) { return call.Integer("block", {}, 1, 512); }

// Whether a block's pixels are the outer part of the depth, rather than the inner.
bool ReadTensorFlowOrder(OpCall& call) {
  return call.Choice("order", {"default", "tensorflow"}, /*first_is_default=*/true) == "tensorflow";
}

absl::StatusOr<Arrays> DepthToSpace(OpCall& call) {
  ASSIGN_OR_RETURN(const Canvas c, Canvas::Of(call));
  const int64_t m = ReadBlock(call);
  if (c.depth % (m * m) != 0)
    return call.Mismatch(0, absl::StrCat("of a depth that ", m * m, " divides"));
  const int64_t depth = c.depth / (m * m);
  const Dims result = {c.batch, c.height * m, c.width * m, depth};
  if (ReadTensorFlowOrder(call))
    return c.Permute({c.batch, c.height, c.width, m, m, depth}, {0, 1, 3, 2, 4, 5}, result);
  return c.Permute({c.batch, c.height, c.width, depth, m, m}, {0, 1, 4, 2, 5, 3}, result);
}

absl::StatusOr<Arrays> SpaceToDepth(OpCall& call) {
  ASSIGN_OR_RETURN(const Canvas c, Canvas::Of(call));
  const int64_t m = ReadBlock(call);
  if (c.height % m != 0 || c.width % m != 0)
    return call.Mismatch(0, absl::StrCat("of a height and width that ", m, " divides"));
  return c.Permute({c.batch, c.height / m, m, c.width / m, m, c.depth},
                   ReadTensorFlowOrder(call) ? Dims{0, 1, 3, 2, 4, 5} : Dims{0, 1, 3, 5, 2, 4},
                   {c.batch, c.height / m, c.width / m, c.depth * m * m});
}

absl::StatusOr<Arrays> Reshape(OpCall& call) {
  ASSIGN_OR_RETURN(const Canvas c, Canvas::Of(call));
  const Shape image(c.pixels->type(), call.Integers("size", 3, {}, 0));
  const int64_t count = c.height * c.width * c.depth;
  if (!image.Validate().ok() || image.count() != count)
    call.Reject("size", absl::StrCat("a height, width and depth whose product is ", count));
  RETURN_IF_ERROR(call.status());
  return c.Finish(c.pixels, Joined({c.batch}, image.dims()));
}

// Adds zeros at the edges or, for a sign of -1, trims them.
absl::StatusOr<Arrays> MoveEdges(OpCall& call, int sign) {
  ASSIGN_OR_RETURN(const Canvas c, Canvas::Of(call));
  const auto edge = [&](std::string_view name) { return sign * call.Integer(name, 0, 0); };
  const PaddingDim y = {edge("top"), edge("bottom")};
  const PaddingDim x = {edge("left"), edge("right")};
  if (c.height + y.low + y.high < 0 || c.width + x.low + x.high < 0) {
    return call.Mismatch(
        0, absl::StrCat("at least ", -y.low - y.high, " high and ", -x.low - x.high, " wide"));
  }
  return c.Finish(c.b.Pad(c.pixels, {{}, y, x, {}}));
}

absl::StatusOr<Arrays> PadEdges(OpCall& call) { return MoveEdges(call, 1); }
absl::StatusOr<Arrays> TrimEdges(OpCall& call) { return MoveEdges(call, -1); }

absl::StatusOr<Arrays> Tile(OpCall& call) {
  ASSIGN_OR_RETURN(const Canvas c, Canvas::Of(call));
  const int64_t across = call.Integer("replicate_x", 1, 1, kMaxFactor);
  const int64_t down = call.Integer("replicate_y", 1, 1, kMaxFactor);
  return c.Finish(
      c.b.Broadcast(c.pixels, {c.batch, down, c.height, across, c.width, c.depth}, {0, 2, 4, 5}),
      {c.batch, down * c.height, across * c.width, c.depth});
}

absl::StatusOr<Arrays> Concatenate(OpCall& call, int64_t dimension) {
  for (size_t i = 1; i < call.operands().size(); ++i) {
    Dims dims = call[0]->dims();
    if (call[i]->dims().size() == dims.size()) dims[dimension] = call[i]->dims()[dimension];
    if (call[i]->shape == Shape(call[0]->type(), dims)) continue;
    return call.Mismatch(
        i, absl::StrCat("like input 0, ", call[0]->shape, ", except in dimension ", dimension));
  }
  return Arrays{call.builder().Concatenate(call.operands(), dimension)};
}

absl::StatusOr<Arrays> DepthConcatenate(OpCall& call) {
  RETURN_IF_ERROR(call.TakesOneOrMore());
  ASSIGN_OR_RETURN(const Image first, call.ImageAt(0, 0));
  return Concatenate(call, first.depth_dimension());
}

absl::StatusOr<Arrays> SpaceConcatenate(OpCall& call) {
  RETURN_IF_ERROR(call.TakesOneOrMore());
  ASSIGN_OR_RETURN(const Image first, call.ImageAt(0, 2, 2));
  return Concatenate(
      call, first.SpatialDimensions()[call.Choice("direction", {"x", "y"}) == "x" ? 1 : 0]);
}

const OpRegistration kDepthToSpace("depth_to_space", DepthToSpace);
const OpRegistration kSpaceToDepth("space_to_depth", SpaceToDepth);
const OpRegistration kReshape("reshape", Reshape);
const OpRegistration kPadEdges("xy_pad", PadEdges);
const OpRegistration kTrimEdges("xy_slice", TrimEdges);
const OpRegistration kTile("xy_broadcast", Tile);
const OpRegistration kDepthConcatenate("depth_concatenate", DepthConcatenate);
const OpRegistration kSpaceConcatenate("space_concatenate", SpaceConcatenate);

}  // namespace
}  // namespace fusor

#include <cstdlib>

#include "absl/strings/str_split.h"
#include "tests/ops/op_harness.h"

namespace fusor {
namespace {

using OpCacheTest = OpTest;

Literal Floats(const std::vector<double>& values) {
  return Literal::OfNumbers({Type::kF32, {std::ssize(values)}}, values);
}

TEST_P(OpCacheTest, BadOutputsAreNamed) {
  const Tensor x = Upload(Floats({1, 2, 3, 4, 5}));
  const auto relu = [&](const std::vector<Tensor>& outputs) {
    return Enqueue("activation", {x}, outputs, {{"mode", "relu"}});
  };
  EXPECT_THAT(relu({Allocate({Type::kF16, {5}})}),
              FailsWith("output 0 must be f32[5]; got f16[5]"));
  EXPECT_THAT(relu({}), FailsWith("it gives (f32[5]); got 0 output(s)"));
  EXPECT_THAT(relu({x}), FailsWith("output 0 overlaps"));
  EXPECT_THAT(relu({{nullptr, x.shape}}), FailsWith("the address of f32[5] is null"));
  EXPECT_THAT(relu({{static_cast<char*>(Allocate({Type::kF32, {6}}).data) + 4, x.shape}}),
              FailsWith("not aligned to 16 bytes"));
}

TEST_P(OpCacheTest, ACallIsCompiledOnceForItsShapesAndOptions) {
  const Tensor x = Upload(Floats({5, 9}));
  const Tensor y = Allocate(x.shape);
  for (const double cap : {6, 7, 6, 7}) {
    ASSERT_OK(Enqueue("activation", {x}, {y}, {{"mode", "relu_x"}, {"value", cap}}));
    EXPECT_TRUE(Download(y) == Floats({5, cap}));
  }
  EXPECT_THAT(std::vector<std::string>(absl::StrSplit(log_.str(), "thunk(s)")), testing::SizeIs(3));
}

TEST_P(OpCacheTest, AskingForAMissingCudnnIsAnError) {
  const Tensor x = Allocate({Type::kF32, {1, 4, 1}});
  setenv("FUSOR_CUDNN_LIBRARY", "libno_cudnn_here.so", /*overwrite=*/1);
  OpCache ops(*device_, {.device = device_->description(), .dnn = DnnRoute::kCudnn}, {});
  const absl::Status status =
      ops.Enqueue(*stream_, "pool", {x}, {Allocate({Type::kF32, {1, 2, 1}})},
                  {{"mode", "average"}, {"window", 2}});
  unsetenv("FUSOR_CUDNN_LIBRARY");
  EXPECT_THAT(status,
              FailsWith(GetParam() == "host" ? "cuDNN needs a GPU" : "cannot load cuDNN 9"));
}

INSTANTIATE_FOR_ROUTES(OpCacheTest);

}  // namespace
}  // namespace fusor

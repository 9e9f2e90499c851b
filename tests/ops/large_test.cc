#include "absl/strings/match.h"
#include "tests/ops/op_harness.h"
#include "tools/compare.h"

namespace fusor {
namespace {

using enum Array::Kind;

// A batch that is one small block over and over has that block's statistics and pixels, so the
// block's results, which the other tests vouch for, check it at any size.
class LargeOpTest : public OpTest {
 protected:
  void SetUp() override {
    OpTest::SetUp();
    if (IsSkipped() || GetParam() == "host") return;
    if (!device_->Allocate(int64_t{18} << 30).ok())
      GTEST_SKIP() << "the GPU has less than 18 GiB free";
  }

  // On the host, a few copies test the test.
  void UseCopies(int64_t copies) { copies_ = GetParam() == "host" ? 5 : copies; }

  Shape Repeated(const Shape& block) const {
    Dims dims = block.dims();
    dims[0] *= copies_;
    return {block.type(), dims};
  }

  // Of a block or, when `is_large`, of all its copies.
  Tensor Image(const Shape& block, bool is_large) {
    return Allocate(is_large ? Repeated(block) : block);
  }

  Tensor Fill(const Literal& block, bool is_large) {
    Tensor all = Image(block.shape(), is_large);
    char* data = static_cast<char*>(all.data);
    EXPECT_OK(stream_->Copy(data, block.bytes().data(), block.shape().bytes()));
    for (int64_t done = block.shape().bytes(); done < all.shape.bytes(); done *= 2) {
      EXPECT_OK(stream_->Copy(data + done, data, std::min(done, all.shape.bytes() - done)));
    }
    return all;
  }

  void ExpectCopies(const Tensor& large, const Tensor& small) {
    for (const int64_t copy : {int64_t{0}, copies_ / 2, copies_ - 1}) {
      const Tensor part = {static_cast<char*>(large.data) + copy * small.shape.bytes(),
                           small.shape};
      EXPECT_OK(CompareArrays({Download(part)}, {Download(small)}))
          << "copy " << copy << " of " << large.shape.ToString();
    }
  }

  // To the accuracy of the f16 data that they sum.
  void ExpectSums(const Tensor& large, const Tensor& small, int64_t factor) {
    const auto rounded = [&](const Tensor& tensor, int64_t divisor) {
      const Literal sums = Download(tensor);
      Literal narrow(sums.shape().WithType(Type::kF16));
      for (int64_t i = 0; i < sums.shape().count(); ++i)
        narrow.Set(i, Scalar::Real(sums.GetNumber(i) / static_cast<double>(divisor)));
      return narrow;
    };
    EXPECT_OK(CompareArrays({rounded(large, factor)}, {rounded(small, 1)}));
  }

  void CheckBatchNorm(const Dims& dims, bool channels_first) {
    const Literal x = Array::Random(dims).ToLiteral(Type::kF16, channels_first);
    const Literal dy = Array::Random(dims).ToLiteral(Type::kF16, channels_first);
    const Tensor scale = Upload(Array::Random({dims.back()}, kPlain).ToLiteral(Type::kF32, false));
    const OpOptions options = {{"layout", channels_first ? "NCHW" : "NHWC"}};
    std::array<std::vector<Tensor>, 2> forward;
    std::array<std::vector<Tensor>, 2> backward;
    for (const int is_large : {0, 1}) {
      const Tensor input = Fill(x, is_large != 0);
      forward[is_large] = {Allocate(input.shape), Allocate(scale.shape), Allocate(scale.shape),
                           Allocate(scale.shape)};
      backward[is_large] = {Allocate(input.shape), Allocate(scale.shape), Allocate(scale.shape)};
      ASSERT_OK(Enqueue("batch_norm_training", {input, scale, scale}, forward[is_large], options));
      ASSERT_OK(Enqueue(
          "batch_norm_grad",
          {input, Fill(dy, is_large != 0), scale, forward[is_large][1], forward[is_large][2]},
          backward[is_large], options));
    }
    ExpectCopies(forward[1][0], forward[0][0]);
    ExpectCopies(backward[1][0], backward[0][0]);
    for (const int i : {1, 2}) {
      ExpectSums(forward[1][i], forward[0][i], 1);
      ExpectSums(backward[1][i], backward[0][i], copies_);
    }
    buffers_.clear();
  }

  int64_t copies_ = 1;
};

// 8193 blocks of 2^18 elements.
const Dims kBlock = {4, 32, 32, 64};
constexpr int64_t kPast31Bits = 8193;

TEST_P(LargeOpTest, BatchNormPast2To31Elements) {
  UseCopies(kPast31Bits);
  for (const bool channels_first : {false, true})
    CheckBatchNorm(GetParam() == "host" ? Dims{2, 4, 4, 8} : kBlock, channels_first);
  EXPECT_EQ(absl::StrContains(log_.str(), "not cuDNN: the array is empty or too large"),
            uses_cudnn());
}

TEST_P(LargeOpTest, BatchNormOnAMillionRows) {
  UseCopies(1 << 14);
  CheckBatchNorm({64, 16}, false);
  EXPECT_THAT(log_.str(), testing::Not(testing::HasSubstr("not cuDNN")));
  CheckBatchNorm({64, 2, 4}, true);
  EXPECT_EQ(absl::StrContains(log_.str(), "not cuDNN: a channels-first batch is over 65,535"),
            uses_cudnn());
}

TEST_P(LargeOpTest, MaxPoolPast2To31Elements) {
  UseCopies(kPast31Bits);
  for (const bool channels_first : {false, true}) {
    const Literal x = Array::Random(kBlock).ToLiteral(Type::kF16, channels_first);
    const Literal dy = Array::Random({4, 16, 16, 64}).ToLiteral(Type::kF16, channels_first);
    const OpOptions options = {{"layout", channels_first ? "NCHW" : "NHWC"},
                               {"mode", "max"},
                               {"window", 3},
                               {"stride", 2},
                               {"padding", 1}};
    std::vector<Tensor> y;
    std::vector<Tensor> dx;
    for (const bool is_large : {false, true}) {
      const Tensor input = Fill(x, is_large);
      ASSERT_OK(Enqueue("pool", {input}, {y.emplace_back(Image(dy.shape(), is_large))}, options));
      ASSERT_OK(Enqueue("pool_grad", {input, Fill(dy, is_large)},
                        {dx.emplace_back(Allocate(input.shape))}, options));
    }
    ExpectCopies(y[1], y[0]);
    ExpectCopies(dx[1], dx[0]);
    buffers_.clear();
  }
  EXPECT_EQ(absl::StrContains(log_.str(), "not cuDNN: an array is empty or too large"),
            uses_cudnn());
}

INSTANTIATE_FOR_ROUTES(LargeOpTest);

}  // namespace
}  // namespace fusor

#include <regex>

#include "absl/strings/match.h"
#include "tests/ops/op_harness.h"
#include "tools/compare.h"

namespace fusor {
namespace {

using ConvolutionOpTest = OpTest;
using enum Array::Kind;

// The same along every spatial dimension.
struct Layer {
  OpOptions Options(OpOptions more = {}) const {
    more.insert(
        {{"stride", stride}, {"padding", low}, {"padding_high", high}, {"dilation", dilation}});
    if (groups > 1) more["groups"] = groups;
    return more;
  }

  int64_t stride = 1;
  int64_t low = 0;
  int64_t high = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
};

// One loop over every multiplication gives the result and both gradients.
struct Example {
  Example(const Layer& layer, Array input, Array filter, const Dims& output)
      : x(std::move(input)),
        w(std::move(filter)),
        dy(Array::Random(output)),
        y(output),
        dx(x.dims),
        dw(w.dims) {
    ForEachPoint(output, [&](Point pixel) {
      ForEachPoint(Point(w.dims).subspan(1), [&](Point tap) {
        const Dims weight = Joined({pixel.back()}, Dims(tap.begin(), tap.end()));
        Dims source = {pixel[0]};
        for (size_t d = 1; d < tap.size(); ++d)
          source.push_back(pixel[d] * layer.stride + tap[d - 1] * layer.dilation - layer.low);
        source.push_back(pixel.back() / (output.back() / layer.groups) * w.dims.back() +
                         tap.back());
        if (!x.Contains(source)) return;
        y.at(pixel) += x.at(source) * w.at(weight);
        dx.at(source) += dy.at(pixel) * w.at(weight);
        dw.at(weight) += dy.at(pixel) * x.at(source);
      });
    });
  }

  static Dims Size(const Array& image) { return {image.dims.begin() + 1, image.dims.end() - 1}; }
  OpUse DataGradient(const Layer& layer) const {
    return {"convolution_data_grad", {dy, w}, layer.Options({{"input_size", Size(x)}})};
  }
  OpUse FilterGradient(const Layer& layer) const {
    return {"convolution_filter_grad", {x, dy}, layer.Options({{"filter_size", Size(w)}})};
  }

  Array x, w, dy, y, dx, dw;
};

TEST_P(ConvolutionOpTest, ForwardAndBothGradients) {
  const std::vector<std::tuple<Layer, Dims, Dims, Dims>> layers = {
      {{1, 1, 1}, {2, 6, 5, 4}, {8, 3, 3, 4}, {2, 6, 5, 8}},
      {{2, 0, 1, 1, 2}, {2, 10, 12, 4}, {6, 3, 3, 2}, {2, 5, 6, 6}},
      {{3, 2, 0, 2}, {2, 12, 3}, {2, 2, 3}, {2, 4, 2}},
      {{2, 1, 1}, {1, 4, 5, 4, 2}, {3, 2, 3, 2, 2}, {1, 3, 3, 3, 3}}};
  for (const auto& [layer, input, filter, output] : layers) {
    const Example e(layer, Array::Random(input), Array::Random(filter), output);
    ExpectOp({"convolution", {e.x, e.w}, layer.Options()}, {e.y}, "cudnn convolution");
    ExpectOp(e.DataGradient(layer), {e.dx}, "cudnn convolution");
    ExpectOp(e.FilterGradient(layer), {e.dw}, "cudnn convolution");
  }
}

TEST_P(ConvolutionOpTest, GradientsMatchFiniteDifferences) {
  const Layer layer = {2, 1, 0, 1, 2};
  const Example e(layer, Array::Random({1, 5, 4, 2}), Array::Random({4, 2, 3, 1}), {1, 3, 2, 4});
  const OpUse forward = {"convolution", {e.x, e.w}, layer.Options()};
  ExpectDerivative(forward, {e.y}, 0, e.dy, e.DataGradient(layer), {e.dx});
  ExpectDerivative(forward, {e.y}, 1, e.dy, e.FilterGradient(layer), {e.dw});
}

TEST_P(ConvolutionOpTest, SeparableIsDepthwiseAndThenPointwise) {
  const Example first({2, 1, 1, 1, 3}, Array::Random({2, 6, 5, 3}), Array::Random({6, 3, 3, 1}),
                      {2, 3, 3, 6});
  const Example second({}, first.y, Array::Random({4, 1, 1, 6}), {2, 3, 3, 4});
  ExpectOp({"separable_convolution",
            {first.x, first.w, second.w},
            Layer{2, 1, 1}.Options({{"depth_multiplier", 2}})},
           {second.y}, "cudnn convolution");
}

TEST_P(ConvolutionOpTest, AnAlgorithmCanBeTimedLimitedOrChosen) {
  const Example e({}, Array::Random({2, 10, 10, 16}), Array::Random({16, 3, 3, 16}), {2, 8, 8, 16});
  const auto run = [&](const OpOptions& options) -> absl::Status {
    log_.str("");
    ASSIGN_OR_RETURN(const std::vector<Literal> y,
                     Run({"convolution", {e.x, e.w}, options}, {e.y}, Type::kF16, false));
    return CompareArrays(y, {e.y.ToLiteral(Type::kF16, false)});
  };
  EXPECT_OK(run({{"scratch_limit", 1 << 20}, {"time_algorithms", true}}));
  if (!uses_cudnn()) return;

  std::smatch timed;
  const std::string log = log_.str();
  ASSERT_TRUE(
      std::regex_search(log, timed, std::regex(R"(algorithm (\d+): [\d.]+ us, (\d+) bytes)")))
      << log;
  EXPECT_LE(std::stoll(timed[2]), 1 << 20);
  EXPECT_OK(run({{"algorithm", std::stoi(timed[1])}}));
  EXPECT_THAT(run({{"algorithm", 9999}}), FailsWith("cuDNN has no algorithm 9999"));
}

TEST_P(ConvolutionOpTest, MatmulsPlainAndQuantized) {
  // Large enough for cuBLASLt.
  const Array a = Array::Random({64, 72}, kPlain);
  const auto multiply = [&](absl::FunctionRef<double(int64_t, int64_t)> b) {
    return Array::Of(
        {64, 60},
        [&](Point p) {
          double sum = 0;
          for (int64_t k = 0; k < 72; ++k) sum += a.at({p[0], k}) * b(k, p[1]);
          return sum;
        },
        kPlain);
  };
  const auto expect_cublas = [&] {
    EXPECT_EQ(absl::StrContains(log_.str(), "cublas matmul"), GetParam() != "host");
  };
  const Array b = Array::Random({60, 72}, kPlain);
  ExpectOp({"matmul", {a, b}, {{"transpose_b", true}}},
           {multiply([&](int64_t k, int64_t j) { return b.at({j, k}); })});
  expect_cublas();

  for (const auto& [type, top] : {std::pair<Type, int64_t>(Type::kS8, 127), {Type::kS16, 32767}}) {
    const Array weights =
        Array::Of(
            {72, 60},
            [&](Point p) {
              return static_cast<double>((p[0] * 7919 + p[1] * 613) % (2 * top) - top);
            },
            kPlain)
            .As(type);
    const Array scales = Array::Of(
        {60}, [&](Point j) { return static_cast<double>(j[0] + 1) / static_cast<double>(top + 1); },
        kStatistics);
    ExpectOp({"quantized_matmul", {a, weights, scales}},
             {multiply([&](int64_t k, int64_t j) { return weights.at({k, j}) * scales.at({j}); })});
    expect_cublas();
  }
}

INSTANTIATE_FOR_ROUTES(ConvolutionOpTest);

}  // namespace
}  // namespace fusor

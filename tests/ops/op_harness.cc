#include "tests/ops/op_harness.h"

#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/host/host_device.h"
#include "tools/compare.h"

namespace fusor {

Array Array::Random(Dims sizes, Kind kind) {
  static std::minstd_rand random;
  return Of(
      std::move(sizes), [](Point) { return static_cast<double>(random() / 7 % 64) / 16 - 2; },
      kind);
}

Array Array::Of(Dims sizes, absl::FunctionRef<double(Point)> value, Kind kind) {
  Array array(std::move(sizes), kind);
  ForEachPoint(array.dims, [&](Point point) { array.at(point) = value(point); });
  return array;
}

bool Array::Contains(Point point) const {
  return std::ranges::equal(
      point, dims, [](int64_t position, int64_t size) { return 0 <= position && position < size; });
}

int64_t Array::Offset(Point point) const {
  int64_t offset = 0;
  for (size_t d = 0; d < dims.size(); ++d) offset = offset * dims[d] + point[d];
  return offset;
}

Array Array::As(Type fixed) const {
  Array copy = *this;
  copy.type = fixed;
  return copy;
}

Literal Array::ToLiteral(Type tested, bool channels_first) const {
  const auto reorder = [&](Dims point) {
    if (channels_first && kind == Kind::kImage)
      std::rotate(point.begin() + 1, point.end() - 1, point.end());
    return point;
  };
  Array stored(reorder(dims));
  ForEachPoint(dims,
               [&](Point point) { stored.at(reorder({point.begin(), point.end()})) = at(point); });
  return Literal::OfNumbers(
      {type.value_or(kind == Kind::kStatistics ? AccumulatorType(tested) : tested), stored.dims},
      stored.values);
}

void OpTest::SetUp() {
  absl::StatusOr<std::unique_ptr<Device>> device =
      GetParam() == "host" ? OpenHostDevice() : OpenCudaDevice();
  if (!device.ok()) GTEST_SKIP() << "no GPU: " << device.status().message();
  device_ = *std::move(device);
  ASSERT_OK_AND_ASSIGN(stream_, device_->CreateStream());
  ClearCache();
}

void OpTest::ClearCache() {
  const DnnRoute route = uses_cudnn() ? DnnRoute::kCudnn : DnnRoute::kGenerated;
  ops_.emplace(*device_,
               CompileOptions{.device = device_->description(), .dnn = route, .allow_tf32 = false},
               AutotuneOptions{.candidates = 0, .cache_directory = "", .log = &log_});
}

Tensor OpTest::Allocate(const Shape& shape) {
  return {buffers_.emplace_back(device_->Allocate(shape.bytes()).value()).get(), shape};
}

Tensor OpTest::Upload(const Literal& array) {
  Tensor tensor = Allocate(array.shape());
  EXPECT_OK(stream_->Copy(tensor.data, array.bytes().data(), tensor.shape.bytes()));
  EXPECT_OK(stream_->Synchronize());
  return tensor;
}

Literal OpTest::Download(const Tensor& tensor) {
  Literal array(tensor.shape);
  EXPECT_OK(stream_->Copy(array.data(), tensor.data, tensor.shape.bytes()));
  EXPECT_OK(stream_->Synchronize());
  return array;
}

absl::StatusOr<std::vector<Literal>> OpTest::Run(const OpUse& use, const std::vector<Array>& like,
                                                 Type type, bool channels_first) {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  for (const Array& input : use.inputs)
    inputs.push_back(Upload(input.ToLiteral(type, channels_first)));
  for (const Array& output : like)
    outputs.push_back(Allocate(output.ToLiteral(type, channels_first).shape()));
  OpOptions options = use.options;
  options["layout"] = channels_first ? "NCHW" : "NHWC";
  if (use.name == "dequantize") options["type"] = NameOf(type);
  RETURN_IF_ERROR(Enqueue(use.name, inputs, outputs, options));
  std::vector<Literal> results;
  for (const Tensor& output : outputs) results.push_back(Download(output));
  buffers_.clear();
  return results;
}

void OpTest::ExpectOp(const OpUse& use, const std::vector<Array>& expected,
                      std::string_view route) {
  ClearCache();
  for (const Type type : {Type::kF16, Type::kBF16, Type::kF32, Type::kF64}) {
    for (const bool channels_first : {false, true}) {
      log_.str("");
      const absl::StatusOr<std::vector<Literal>> actual = Run(use, expected, type, channels_first);
      SCOPED_TRACE(log_.str());
      ASSERT_OK(actual);
      std::vector<Literal> wanted;
      for (const Array& array : expected) wanted.push_back(array.ToLiteral(type, channels_first));
      EXPECT_OK(CompareArrays(*actual, wanted));

      const bool lacks_type = type == Type::kBF16 && route.starts_with("cudnn lrn");
      const bool is_too_wide = !IsNarrowFloat(type) && route == "cudnn attention";
      const std::string_view shown = !uses_cudnn() ? ""
                                     : lacks_type  ? "not cuDNN: its LRN has no bf16"
                                     : is_too_wide ? "not cuDNN: its attention takes only"
                                                   : route;
      EXPECT_THAT(log_.str(), testing::HasSubstr(shown));
      // A generated LRN still sums its squares as a pool.
      if (!absl::StrContains(shown, "its LRN"))
        EXPECT_EQ(absl::StrContains(log_.str(), "  cudnn "), shown.starts_with("cudnn "));
    }
  }
}

void OpTest::ExpectDerivative(OpUse forward, const std::vector<Array>& forward_like, size_t input,
                              const Array& dy, const OpUse& gradient,
                              const std::vector<Array>& gradient_like, size_t result) {
  constexpr double kStep = 1e-5;
  for (const bool channels_first : {false, true}) {
    const Literal weights = dy.ToLiteral(Type::kF64, channels_first);
    Array slopes = forward.inputs[input];
    for (size_t i = 0; i < slopes.values.size(); ++i) {
      const double center = std::exchange(slopes.values[i], 0);
      for (const double step : {kStep, -kStep}) {
        forward.inputs[input].values[i] = center + step;
        ASSERT_OK_AND_ASSIGN(const std::vector<Literal> y,
                             Run(forward, forward_like, Type::kF64, channels_first));
        for (int64_t k = 0; k < weights.shape().count(); ++k)
          slopes.values[i] += weights.GetNumber(k) * y[0].GetNumber(k) / (2 * step);
      }
      forward.inputs[input].values[i] = center;
    }
    ASSERT_OK_AND_ASSIGN(const std::vector<Literal> actual,
                         Run(gradient, gradient_like, Type::kF64, channels_first));
    const Literal expected = slopes.ToLiteral(Type::kF64, channels_first);
    for (int64_t i = 0; i < expected.shape().count(); ++i) {
      ASSERT_NEAR(actual[result].GetNumber(i), expected.GetNumber(i), 1e-7)
          << gradient.name << " result " << result << " element " << i;
    }
  }
}

}  // namespace fusor

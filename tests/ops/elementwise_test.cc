#include <cmath>

#include "tests/ops/op_harness.h"

namespace fusor {
namespace {

using ElementwiseOpTest = OpTest;
using enum Array::Kind;

Array Row(std::vector<double> values) {
  const int64_t count = std::ssize(values);
  return {{1, 1, 1, count}, std::move(values)};
}

TEST_P(ElementwiseOpTest, Activations) {
  const Array x = Row({-8, -1, 0, 1, 8, NAN});
  const double sigmoid = 1 / (1 + std::exp(-1.0));
  const double far = 1 / (1 + std::exp(-8.0));
  ExpectOp({"activation", {x}, {{"mode", "sigmoid"}}},
           {Row({1 - far, 1 - sigmoid, 0.5, sigmoid, far, NAN})});
  ExpectOp({"activation", {x}, {{"mode", "tanh"}}},
           {Array::Of(x.dims, [&](Point p) { return std::tanh(x.at(p)); })});
  ExpectOp({"activation", {x}, {{"mode", "relu"}}}, {Row({0, 0, 0, 1, 8, NAN})});
  ExpectOp({"activation", {x}, {{"mode", "relu6"}}}, {Row({0, 0, 0, 1, 6, NAN})});
  ExpectOp({"activation", {x}, {{"mode", "relu_x"}, {"value", 2.5}}},
           {Row({0, 0, 0, 1, 2.5, NAN})});
  ExpectOp({"activation", {x}, {{"mode", "band_pass"}, {"value", 2.5}}},
           {Row({-2.5, -1, 0, 1, 2.5, NAN})});
}

TEST_P(ElementwiseOpTest, BiasAndItsGradient) {
  const Array x = Array::Random({2, 3, 2, 5});
  const Array bias = Array::Random({5}, kPlain);
  Array sums({5}, kPlain);
  ForEachPoint(x.dims, [&](Point p) { sums.at({p[3]}) += x.at(p); });
  ExpectOp({"bias_add", {x, bias}},
           {Array::Of(x.dims, [&](Point p) { return x.at(p) + bias.at({p[3]}); })});
  for (const char* gradient : {"bias_add_grad", "convolution_bias_grad"}) {
    ExpectOp({gradient, {x}}, {sums});
    ExpectDerivative({"bias_add", {x, bias}}, {x}, 1, x, {gradient, {x}}, {sums});
  }
}

TEST_P(ElementwiseOpTest, SumsAndProductsPlainAndScaled) {
  const std::vector<Array> inputs = {Row({1, 2}), Row({10, -3}), Row({0.5, 4})};
  ExpectOp({"elementwise", inputs, {{"operation", "add"}}}, {Row({11.5, 3})});
  ExpectOp({"elementwise", inputs, {{"operation", "multiply"}}}, {Row({5, -24})});
  ExpectOp({"scaled_elementwise",
            {inputs[0], inputs[1]},
            {{"operation", "add"}, {"multipliers", {9, 11}}, {"divisor", 10}}},
           {Row({11.9, -1.5})});
  ExpectOp({"scaled_elementwise",
            {inputs[0], inputs[1]},
            {{"operation", "multiply"}, {"multipliers", {2, -3}}, {"divisor", 4}}},
           {Row({-15, 9})});
}

TEST_P(ElementwiseOpTest, EachInputAndTheOutputHasItsOwnRange) {
  // The quantized inputs stand for (0, 1, 5) and (-1, 1, 1), so the sums are (1, 5, 18).
  ExpectOp(
      {"scaled_elementwise",
       {Row({0, 51, 255}).As(Type::kU8), Row({2, 2, 7}), Row({0, 65535, 65535}).As(Type::kU16)},
       {{"operation", "add"},
        {"multipliers", {2, 1, 1}},
        {"input_ranges", {0, 5, -1, 1}},
        {"type", "u8"},
        {"output_range", {0, 17}}}},
      {Row({15, 75, 255}).As(Type::kU8)});
}

TEST_P(ElementwiseOpTest, QuantizingRoundsToNearestAndSaturates) {
  const Array x = Row({-9, -1, -0.75, 0, 2, 3, INFINITY, NAN});
  const std::map<Type, std::vector<double>> levels = {
      {Type::kU8, {0, 0, 16, 64, 191, 255, 255, 0}},
      {Type::kU16, {0, 0, 4096, 16384, 49151, 65535, 65535, 0}},
      {Type::kU32, {0, 0, 268435456, 1073741824, 3221225471, 4294967295, 4294967295, 0}}};
  for (const auto& [type, numbers] : levels) {
    const Array quantized = Row(numbers).As(type);
    ExpectOp({"quantize", {x}, {{"type", NameOf(type)}, {"range", {-1, 3}}}}, {quantized});
    ExpectOp({"dequantize", {quantized}, {{"range", {-1, 3}}}},
             {Array::Of(x.dims, [&](Point p) { return -1 + 4 * quantized.at(p) / numbers[5]; })});
  }
}

INSTANTIATE_FOR_ROUTES(ElementwiseOpTest);

}  // namespace
}  // namespace fusor

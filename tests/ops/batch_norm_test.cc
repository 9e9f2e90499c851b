#include <cmath>

#include "tests/ops/op_harness.h"

namespace fusor {
namespace {

using BatchNormOpTest = OpTest;
using enum Array::Kind;

constexpr double kEpsilon = 1.0 / 64;

// The textbook formulas, one channel at a time.
struct Example {
  explicit Example(const Dims& dims)
      : x(Array::Random(dims)),
        dy(Array::Random(dims)),
        y(dims),
        dx(dims),
        scale(Array::Random({dims.back()}, kStatistics)),
        offset(Array::Random({dims.back()}, kStatistics)),
        mean(scale),
        variance(scale),
        inverse(scale),
        d_scale(scale),
        d_offset(scale),
        count(static_cast<double>(Product(dims)) / dims.back()) {
    for (int64_t c = 0; c < dims.back(); ++c) FillChannel(c);
  }

  void FillChannel(int64_t c) {
    const size_t step = scale.values.size();
    const auto sum = [&](auto term) {
      double total = 0;
      for (size_t i = c; i < x.values.size(); i += step) total += term(i);
      return total;
    };
    const double center = mean.values[c] = sum([&](size_t i) { return x.values[i]; }) / count;
    variance.values[c] = sum([&](size_t i) { return std::pow(x.values[i] - center, 2); }) / count;
    inverse.values[c] = 1 / std::sqrt(variance.values[c] + kEpsilon);
    const auto normal = [&](size_t i) { return (x.values[i] - center) * inverse.values[c]; };
    d_offset.values[c] = sum([&](size_t i) { return dy.values[i]; });
    d_scale.values[c] = sum([&](size_t i) { return dy.values[i] * normal(i); });
    for (size_t i = c; i < x.values.size(); i += step) {
      y.values[i] = scale.values[c] * normal(i) + offset.values[c];
      dx.values[i] = scale.values[c] * inverse.values[c] *
                     (dy.values[i] - (d_offset.values[c] + normal(i) * d_scale.values[c]) / count);
    }
  }

  Array x, dy, y, dx;
  Array scale, offset, mean, variance, inverse, d_scale, d_offset;
  double count;
};

TEST_P(BatchNormOpTest, AllThreeInOneToThreeDimensions) {
  for (const Dims& dims : {Dims{3, 5, 4}, Dims{2, 3, 5, 8}, Dims{2, 2, 3, 2, 3}}) {
    const Example e(dims);
    const OpOptions options = {{"epsilon", kEpsilon}};
    ExpectOp({"batch_norm_inference", {e.x, e.scale, e.offset, e.mean, e.variance}, options}, {e.y},
             "cudnn batch-norm-inference");
    ExpectOp({"batch_norm_training", {e.x, e.scale, e.offset}, options},
             {e.y, e.mean, e.variance, e.inverse}, "cudnn batch-norm-training");
    ExpectOp({"batch_norm_grad", {e.x, e.dy, e.scale, e.mean, e.variance}, options},
             {e.dx, e.d_scale, e.d_offset}, "cudnn batch-norm-gradient");
  }
}

TEST_P(BatchNormOpTest, TheGradientTakesTheSavedInverseDeviation) {
  const Example e({2, 3, 5, 8});
  ExpectOp({"batch_norm_grad",
            {e.x, e.dy, e.scale, e.mean, e.inverse},
            {{"from_inverse_deviation", true}}},
           {e.dx, e.d_scale, e.d_offset}, "cudnn batch-norm-gradient");
}

TEST_P(BatchNormOpTest, RunningStatisticsTakeTheUnbiasedVariance) {
  const Example e({2, 3, 5, 4});
  const Array before = Array::Random({4}, kStatistics);
  const auto blend = [&](const Array& batch, double factor) {
    return Array::Of(
        {4}, [&](Point c) { return 0.75 * before.at(c) + 0.25 * factor * batch.at(c); },
        kStatistics);
  };
  ExpectOp({"batch_norm_training",
            {e.x, e.scale, e.offset, before, before},
            {{"epsilon", kEpsilon}, {"momentum", 0.25}}},
           {e.y, e.mean, e.variance, e.inverse, blend(e.mean, 1), blend(e.variance, 30.0 / 29)},
           "cudnn batch-norm-training");
}

TEST_P(BatchNormOpTest, AnyDimensionMayBeTheFeatures) {
  const auto vector = [](double a, double b) {
    return Array::Of({2}, [&](Point c) { return c[0] == 0 ? a : b; }, kStatistics);
  };
  Array x({2, 2}, {1, 3, 10, 18});
  Array y({2, 2}, {-1, 1, -2, 2});
  x.kind = y.kind = kPlain;
  ExpectOp({"batch_norm_training",
            {x, vector(1, 2), vector(0, 0)},
            {{"epsilon", 0}, {"feature_index", 0}}},
           {y, vector(2, 14), vector(1, 16), vector(1, 0.25)}, "cudnn batch-norm-training");
}

TEST_P(BatchNormOpTest, GradientsMatchFiniteDifferences) {
  const Example e({2, 2, 3, 2});
  const OpOptions options = {{"epsilon", kEpsilon}};
  for (size_t input = 0; input < 3; ++input) {
    ExpectDerivative({"batch_norm_training", {e.x, e.scale, e.offset}, options},
                     {e.y, e.mean, e.variance, e.inverse}, input, e.dy,
                     {"batch_norm_grad", {e.x, e.dy, e.scale, e.mean, e.variance}, options},
                     {e.dx, e.d_scale, e.d_offset}, input);
  }
}

INSTANTIATE_FOR_ROUTES(BatchNormOpTest);

}  // namespace
}  // namespace fusor

#include <cmath>

#include "tests/ops/op_harness.h"

namespace fusor {
namespace {

constexpr double kBias = 2;
constexpr double kAlpha = 0.25;
constexpr double kBeta = 0.75;

class LrnOpTest : public OpTest {
 protected:
  static OpOptions Options(int64_t range, int64_t segment, bool wraps) {
    return {{"range", range}, {"bias", kBias},           {"alpha", kAlpha},
            {"beta", kBeta},  {"segment_size", segment}, {"wrap_around", wraps}};
  }

  // The gradient is summed term by term from the Jacobian.
  void ExpectLrn(const Array& x, int64_t range, int64_t segment, bool wraps,
                 std::string_view route) {
    const Array dy = Array::Random(x.dims);
    Array y(x.dims);
    Array dx(x.dims);
    for (int64_t i = 0; i < std::ssize(x.values); ++i) {
      Dims neighbours;
      for (int64_t k = i % segment - range; k <= i % segment + range; ++k) {
        if (wraps || (0 <= k && k < segment))
          neighbours.push_back(i / segment * segment + FloorMod(k, segment));
      }
      double base = kBias;
      for (const int64_t k : neighbours) base += kAlpha * x.values[k] * x.values[k];
      y.values[i] = x.values[i] * std::pow(base, -kBeta);
      dx.values[i] += dy.values[i] * std::pow(base, -kBeta);
      for (const int64_t k : neighbours)
        dx.values[k] -= dy.values[i] * x.values[i] * kBeta * std::pow(base, -kBeta - 1) * 2 *
                        kAlpha * x.values[k];
    }
    ExpectOp({"lrn", {x}, Options(range, segment, wraps)}, {y}, route);
    ExpectOp({"lrn_grad", {x, dy}, Options(range, segment, wraps)}, {dx},
             route == "cudnn lrn" ? "cudnn lrn-gradient" : route);
  }
};

TEST_P(LrnOpTest, OverTheWholeDepthOrWithinSegments) {
  for (const int64_t segment : {12, 4})
    ExpectLrn(Array::Random({2, 3, 2, 12}), 2, segment, false, "cudnn lrn");
}

TEST_P(LrnOpTest, WrapsAroundEvenMoreThanOnce) {
  for (const int64_t range : {1, 7})
    ExpectLrn(Array::Random({2, 3, 2, 6}), range, 3, true,
              "not cuDNN: its LRN does not wrap around");
}

TEST_P(LrnOpTest, AWideRangeIsGenerated) {
  ExpectLrn(Array::Random({1, 2, 2, 20}), 8, 20, false, "not cuDNN: its LRN");
}

TEST_P(LrnOpTest, AHugeValueDoesNotSpoilThoseAfterIt) {
  Array x = Array::Random({1, 2, 2, 16});
  x.values[2] = 8192;
  ExpectLrn(x, 2, 16, false, "cudnn lrn");
}

TEST_P(LrnOpTest, TheGradientMatchesFiniteDifferences) {
  const Array x = Array::Random({1, 2, 2, 6});
  const Array dy = Array::Random(x.dims);
  for (const OpOptions& options : {Options(2, 6, false), Options(1, 3, true)}) {
    ExpectDerivative({"lrn", {x}, options}, {dy}, 0, dy, {"lrn_grad", {x, dy}, options}, {x});
  }
}

INSTANTIATE_FOR_ROUTES(LrnOpTest);

}  // namespace
}  // namespace fusor

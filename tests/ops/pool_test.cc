#include <cmath>

#include "tests/ops/op_harness.h"

namespace fusor {
namespace {

// The same along every spatial dimension.
struct Pooling {
  OpOptions Options() const {
    return {{"mode", is_max ? "max" : "average"},
            {"window", window},
            {"stride", stride},
            {"padding", low},
            {"padding_high", high},
            {"count_padding", counts_padding},
            {"ceil_mode", rounds_up}};
  }

  // Calls `visit(element of x, its weight)` for the element of y at `pixel`.
  void ForEachSource(const Array& x, Point pixel,
                     absl::FunctionRef<void(Point, double)> visit) const {
    std::vector<Dims> sources;
    double counted = 0;
    ForEachPoint(Dims(pixel.size() - 2, window), [&](Point tap) {
      Dims source(pixel.begin(), pixel.end());
      bool is_in_padded = true;
      for (size_t d = 0; d < tap.size(); ++d) {
        source[d + 1] = pixel[d + 1] * stride + tap[d] - low;
        is_in_padded &= source[d + 1] < x.dims[d + 1] + high;
      }
      if (x.Contains(source)) sources.push_back(source);
      counted += (counts_padding ? is_in_padded : x.Contains(source)) ? 1 : 0;
    });
    if (is_max)
      return visit(
          *std::ranges::max_element(sources, {}, [&](const Dims& source) { return x.at(source); }),
          1);
    for (const Dims& source : sources) visit(source, 1 / counted);
  }

  bool is_max;
  int64_t window;
  int64_t stride;
  int64_t low = 0;
  int64_t high = 0;
  bool counts_padding = false;
  bool rounds_up = false;
};

class PoolOpTest : public OpTest {
 protected:
  void ExpectPool(const Pooling& pooling, const Dims& from, const Dims& to, std::string_view route,
                  std::string_view gradient_route) {
    const Array x = Array::Random(from);
    const Array dy = Array::Random(to);
    Array y(to);
    Array dx(from);
    ForEachPoint(to, [&](Point pixel) {
      pooling.ForEachSource(x, pixel, [&](Point source, double weight) {
        y.at(pixel) += weight * x.at(source);
        dx.at(source) += weight * dy.at(pixel);
      });
    });
    ExpectOp({"pool", {x}, pooling.Options()}, {y}, route);
    ExpectOp({"pool_grad", {x, dy}, pooling.Options()}, {dx}, gradient_route);
  }
};

constexpr std::string_view kUneven = "not cuDNN: the padding is uneven";

TEST_P(PoolOpTest, MaximaInOneToThreeDimensions) {
  for (const auto& [from, to] : {std::pair<Dims, Dims>({2, 9, 3}, {2, 5, 3}),
                                 {{2, 7, 6, 8}, {2, 4, 3, 8}},
                                 {{2, 4, 3, 5, 2}, {2, 2, 2, 3, 2}}}) {
    ExpectPool({true, 3, 2, 1, 1}, from, to, "cudnn max-pool\n", "cudnn max-pool-gradient");
  }
}

TEST_P(PoolOpTest, AveragesCountPaddingOrNot) {
  for (const bool counts : {false, true}) {
    ExpectPool({false, 3, 2, 1, 1, counts}, {2, 7, 6, 4}, {2, 4, 3, 4}, "cudnn sum-pool\n",
               "cudnn sum-pool-gradient");
  }
  ExpectPool({false, 3, 1, 1, 1}, {2, 6, 3}, {2, 6, 3}, "cudnn sum-pool\n", "cudnn sum-pool\n");
  ExpectPool({false, 2, 3}, {1, 5, 6, 7, 2}, {1, 2, 2, 2, 2}, "cudnn sum-pool\n",
             "cudnn sum-pool-gradient");
}

TEST_P(PoolOpTest, UnevenPaddingAndCeilModeAreGenerated) {
  for (const bool is_max : {false, true}) {
    ExpectPool({is_max, 3, 2, 0, 1}, {2, 6, 4, 3}, {2, 3, 2, 3}, kUneven, kUneven);
    ExpectPool({is_max, 3, 2, 1, 1, true, true}, {2, 6, 4, 3}, {2, 4, 3, 3}, kUneven, kUneven);
  }
}

TEST_P(PoolOpTest, CeilModeAddsNoWindowThatStartsInThePadding) {
  ExpectPool({true, 2, 2, 1, 1, false, true}, {1, 5, 2}, {1, 3, 2}, "cudnn max-pool\n",
             "cudnn max-pool-gradient");
}

TEST_P(PoolOpTest, AWindowOfOnlyPaddingHasNoMaximum) {
  ExpectOp({"pool", {Array({1, 2, 1}, {1, 2})}, {{"mode", "max"}, {"window", 2}, {"padding", 2}}},
           {Array({1, 3, 1}, {-INFINITY, 2, -INFINITY})},
           "not cuDNN: a window lies wholly in the padding");
}

TEST_P(PoolOpTest, NanAndMinusInfinityAreTheSameOnBothRoutes) {
  const OpOptions options = {{"mode", "max"}, {"window", 2}};
  const Array dy({1, 2, 1}, {5, 7});
  const Array with_nan({1, 4, 1}, {NAN, 1, 3, 3});
  const Array with_infinity({1, 4, 1}, {-INFINITY, -INFINITY, 1, 2});
  ExpectOp({"pool", {with_nan}, options}, {Array({1, 2, 1}, {NAN, 3})}, "cudnn max-pool\n");
  ExpectOp({"pool", {with_infinity}, options}, {Array({1, 2, 1}, {-INFINITY, 2})},
           "cudnn max-pool\n");
  ExpectOp({"pool_grad", {with_nan, dy}, options}, {Array({1, 4, 1}, {5, 0, 7, 0})},
           "cudnn max-pool-gradient");
  const Array two_nans = Array::Of({1, 3, 8}, [](Point p) { return p[1] < 2 ? NAN : 9; });
  ExpectOp({"pool_grad",
            {two_nans, Array::Of({1, 1, 8}, [](Point) { return 5; })},
            {{"mode", "max"}, {"window", 3}}},
           {Array::Of({1, 3, 8}, [](Point p) { return p[1] == 1 ? 5 : 0; })},
           "cudnn max-pool-gradient");
  ExpectOp({"pool_grad", {with_infinity, dy}, options}, {Array({1, 4, 1}, {5, 0, 0, 7})},
           "cudnn max-pool-gradient");
}

TEST_P(PoolOpTest, GradientsMatchFiniteDifferences) {
  // No two are equal, so that a maximum has a slope.
  const Array x =
      Array::Of({1, 5, 4, 2}, [](Point p) { return std::sin(8 * p[1] + 2 * p[2] + p[3]); });
  const Array dy = Array::Random({1, 3, 2, 2});
  for (const bool is_max : {false, true}) {
    const OpOptions options = Pooling{is_max, 3, 2, 1, 1}.Options();
    ExpectDerivative({"pool", {x}, options}, {dy}, 0, dy, {"pool_grad", {x, dy}, options}, {x});
  }
}

INSTANTIATE_FOR_ROUTES(PoolOpTest);

}  // namespace
}  // namespace fusor

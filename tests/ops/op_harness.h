// Runs named ops one call at a time, and compares them with answers that a test works out.

#pragma once

#include <sstream>

#include "bindings/c/op_cache.h"
#include "ir/literal.h"
#include "support/arithmetic.h"
#include "support/testing.h"

namespace fusor {

using Point = absl::Span<const int64_t>;

// Numbers with dimensions. Images are written channels-last, and transposed for NCHW.
struct Array {
  enum class Kind : uint8_t { kImage, kPlain, kStatistics };

  explicit Array(Dims sizes, Kind kind = Kind::kImage)
      : dims(std::move(sizes)), kind(kind), values(Product(dims)) {}
  Array(Dims sizes, std::vector<double> numbers)
      : dims(std::move(sizes)), values(std::move(numbers)) {}
  // Sixteenths in [-2, 2), which every float type holds exactly. Each call gives others.
  static Array Random(Dims sizes, Kind kind = Kind::kImage);
  static Array Of(Dims sizes, absl::FunctionRef<double(Point)> value, Kind kind = Kind::kImage);

  bool Contains(Point point) const;
  double& at(Point point) { return values[Offset(point)]; }
  double at(Point point) const { return values[Offset(point)]; }
  // With a type of its own, rather than the one under test.
  Array As(Type fixed) const;
  Literal ToLiteral(Type tested, bool channels_first) const;
  int64_t Offset(Point point) const;

  Dims dims;
  Kind kind = Kind::kImage;
  std::optional<Type> type;
  std::vector<double> values;
};

struct OpUse {
  std::string name;
  std::vector<Array> inputs;
  OpOptions options;
};

// Runs on the host, and on a GPU under both routes. Without a GPU those two are skipped.
class OpTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  bool uses_cudnn() const { return GetParam() == "cudnn"; }
  // Forgets the calls that were compiled. The log shows the thunks of each new one.
  void ClearCache();
  absl::Status Enqueue(std::string_view op, OpCache::Tensors inputs, OpCache::Tensors outputs,
                       const OpOptions& options) {
    return ops_->Enqueue(*stream_, op, inputs, outputs, options);
  }

  Tensor Allocate(const Shape& shape);
  Tensor Upload(const Literal& array);
  Literal Download(const Tensor& tensor);
  // The results have the shapes that `like` would.
  absl::StatusOr<std::vector<Literal>> Run(const OpUse& use, const std::vector<Array>& like,
                                           Type type, bool channels_first);

  // Checks both layouts and all four float types. Where cuDNN is asked for, the thunks must show
  // `route`; they may call cuDNN only if that does.
  void ExpectOp(const OpUse& use, const std::vector<Array>& expected, std::string_view route = "");
  // Checks result `result` of `gradient` against central differences, in f64, of the sum of `dy`
  // times the first result of `forward`, with respect to its input `input`.
  void ExpectDerivative(OpUse forward, const std::vector<Array>& forward_like, size_t input,
                        const Array& dy, const OpUse& gradient,
                        const std::vector<Array>& gradient_like, size_t result = 0);

  std::unique_ptr<Device> device_;
  std::vector<DeviceBuffer> buffers_;
  std::ostringstream log_;
  std::optional<OpCache> ops_;
  std::unique_ptr<Stream> stream_;
};

#define INSTANTIATE_FOR_ROUTES(suite)                                                \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values("host", "generated", "cudnn"), \
                           [](const auto& test) { return test.param; })

}  // namespace fusor

#include "tests/stand_in_libraries.h"

#include <cmath>
#include <thread>

#include "ir/evaluator/evaluator.h"
#include "ir/serialization/shape_proto.h"
#include "runtime/host/host_device.h"
#include "runtime/libraries/cublas/config.pb.h"
#include "runtime/libraries/cudnn/config.pb.h"
#include "support/status.h"
#include "tests/stand_in_attention.h"

namespace fusor {
namespace {

const StandInLibraries* current = nullptr;

struct Call {
  // With f64 sums, and no operands.
  Instruction product;
  // Of its inputs and then its output.
  std::vector<Shape> shapes;
  bool bias;
  bool residual;
  bool relu;
};

template <typename Config>
Call WithEpilogue(Instruction product, std::vector<Shape> shapes, const Config& config) {
  const Shape result = std::exchange(product.shape, product.shape.WithType(Type::kF64));
  if (config.bias()) shapes.emplace_back(result.type(), Dims{result.dims().back()});
  if (config.residual()) shapes.push_back(result);
  shapes.push_back(result);
  return {std::move(product), std::move(shapes), config.bias(), config.residual(), config.relu()};
}

absl::StatusOr<Call> ReadMatmul(std::string_view bytes) {
  proto::CublasMatmul config;
  if (!config.ParseFromString(bytes)) return Internal("the config is damaged");
  if (config.has_right_type()) return Unimplemented("the stand-in has no 8-bit floats");
  const auto matrices = [&](int64_t rows, int64_t columns, bool transposed) {
    if (transposed) std::swap(rows, columns);
    return Shape(*FromProto(config.operand_type()), {config.batch(), rows, columns});
  };
  const Dot dot = {
      {Dims{0}, Dims{0}},
      {Dims{config.left_transposed() ? 1 : 2}, Dims{config.right_transposed() ? 2 : 1}}};
  const Shape result = matrices(config.rows(), config.columns(), false);
  return WithEpilogue({Opcode::kMatmul, result.WithType(*FromProto(config.result_type())), {}, dot},
                      {matrices(config.rows(), config.depth(), config.left_transposed()),
                       matrices(config.depth(), config.columns(), config.right_transposed())},
                      config);
}

absl::StatusOr<Call> ReadConvolution(std::string_view bytes) {
  proto::CudnnCall call;
  if (!call.ParseFromString(bytes) || !call.has_convolution())
    return Unimplemented("the stand-in has no kernel");
  const proto::CudnnConvolution& config = call.convolution();
  Conv conv = {static_cast<Conv::Result>(config.result()), {}, config.channels_last()};
  for (int d = 0; d < config.strides_size(); ++d)
    conv.window.push_back({config.w(d + 2), config.strides(d), config.padding(d), config.padding(d),
                           config.dilations(d)});
  std::array<Shape, 3> shapes;
  const std::array roles = conv.InOrder(0, 1, 2);
  for (int i = 0; const auto* field : {&config.x(), &config.w(), &config.y()}) {
    Dims dims(field->begin(), field->end());
    if (conv.channels_last) std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
    shapes[roles[i++]] = {*FromProto(config.type()), dims};
  }
  return WithEpilogue({Opcode::kConv, shapes[2], {}, conv}, {shapes[0], shapes[1]}, config);
}

absl::Status Run(const Call& call, int rank, absl::Span<void* const> buffers) {
  if (buffers.size() != call.shapes.size()) return Internal("the call has the wrong buffers");
  Leaves arrays(call.shapes.begin(), call.shapes.end());
  for (size_t i = 0; i < arrays.size(); ++i)
    std::memcpy(arrays[i].data(), buffers[i], call.shapes[i].bytes());
  ASSIGN_OR_RETURN(const Leaves sums, Evaluate(call.product, absl::MakeSpan(arrays).first(2)));
  Literal& result = arrays.back();
  for (int64_t i = 0; i < result.shape().count(); ++i) {
    double value = sums[0].GetNumber(i);
    if (call.bias) value += arrays[2].GetNumber(i % result.shape().dims().back());
    if (call.residual) value += arrays.end()[-2].GetNumber(i);
    const bool is_lost = std::isnan(value) && current->relu_loses_nan && rank == 0;
    result.Set(i, Scalar::Real(call.relu && (value < 0 || is_lost) ? 0 : value));
  }
  std::memcpy(buffers.back(), result.data(), result.shape().bytes());
  std::this_thread::sleep_for(
      std::chrono::milliseconds(current->delay(call.bias || call.residual || call.relu, rank)));
  return absl::OkStatus();
}

template <absl::StatusOr<Call> (*kRead)(std::string_view)>
class StandIn : public Library {
 public:
  static absl::StatusOr<std::unique_ptr<Library>> Open(const DeviceDescription&) {
    return std::make_unique<StandIn>();
  }
  static absl::StatusOr<std::string> Version() {
    return kRead == ReadMatmul ? "a stand-in for cuBLASLt" : "a stand-in for cuDNN";
  }

  absl::StatusOr<std::vector<LibraryKernel>> Find(std::string_view config,
                                                  KernelSearch search) override {
    if (!current->has_kernels) return Unimplemented("the stand-in has no kernel");
    if (proto::CudnnCall call;
        kRead != ReadMatmul && call.ParseFromString(config) && call.has_attention()) {
      return std::vector{LibraryKernel{.enqueue = [call](Stream&, auto buffers, void*) {
        return RunAttention(call.attention(), buffers);
      }}};
    }
    ASSIGN_OR_RETURN(const Call call, kRead(config));
    std::vector<LibraryKernel> kernels;
    const int first = search.first_rank.value_or(0);
    for (int rank = first; rank < std::min(search.first_rank ? 3 : 2, first + search.most);
         ++rank) {
      kernels.push_back({rank, 100 + rank, 0, [call, rank](Stream&, auto buffers, void*) {
                           return Run(call, rank, buffers);
                         }});
    }
    return kernels;
  }
};

template <typename Result, typename... Arguments>
absl::StatusOr<Result> Missing(Arguments...) {
  return Unimplemented("it has no stand-in");
}

}  // namespace

StandInLibraries::StandInLibraries() : real_(LibraryRegistration::All()) {
  current = this;
  LibraryRegistration::All() = {
      {"cublas", {StandIn<ReadMatmul>::Open, StandIn<ReadMatmul>::Version}},
      {"cudnn", {StandIn<ReadConvolution>::Open, StandIn<ReadConvolution>::Version}},
      {"cufft", {Missing<std::unique_ptr<Library>>, Missing<std::string>}},
      {"cusolver", {Missing<std::unique_ptr<Library>>, Missing<std::string>}}};
}

StandInLibraries::~StandInLibraries() {
  LibraryRegistration::All() = real_;
  current = nullptr;
}

std::unique_ptr<Device> StandInLibraries::OpenDevice() {
  DeviceDescription description = *DescribeArch(kHostArch);
  description.has_libraries = true;
  return OpenHostDevice(description);
}

}  // namespace fusor

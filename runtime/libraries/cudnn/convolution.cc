#include "runtime/libraries/cudnn/convolution.h"

#include <set>

#include "absl/strings/str_join.h"
#include "runtime/libraries/cudnn/graphs.h"

namespace fusor {
namespace {

using namespace graphs;
using Config = proto::CudnnConvolution;
using Dims = absl::Span<const int64_t>;

std::vector<int64_t> ToVector(Dims dims) { return {dims.begin(), dims.end()}; }

bool HasEpilogue(const Config& config) {
  return config.bias() || config.residual() || config.relu();
}

// Describes a convolution and its epilogue. Stored tensors are numbered in their buffers' order.
class GraphWriter {
 public:
  GraphWriter(Graph& graph, const Config& config) : graph_(graph), config_(config) {}

  void Write() && {
    const Tensor first = Input(config_.result() == Config::X ? config_.y() : config_.x());
    const Tensor second = Input(config_.result() == Config::W ? config_.y() : config_.w());
    using namespace frontend::graph;
    const Tensor result =
        config_.result() == Config::X
            ? Shaped(graph_.conv_dgrad(first, second, Window<Conv_dgrad_attributes>()), config_.x())
        : config_.result() == Config::W
            ? Shaped(graph_.conv_wgrad(second, first, Window<Conv_wgrad_attributes>()), config_.w())
            : WithEpilogue(graph_.conv_fprop(first, second, Window<Conv_fprop_attributes>()));
    result->set_output(true).set_uid(++stored_);
  }

 private:
  Tensor Shaped(Tensor tensor, Dims dims) const {
    std::vector<int64_t> strides(dims.size(), 1);
    int64_t stride = config_.channels_last() ? dims[1] : 1;
    for (size_t d = dims.size(); d-- > 0;) {
      if (d == 1 && config_.channels_last()) continue;
      strides[d] = std::exchange(stride, stride * dims[d]);
    }
    tensor->set_dim(ToVector(dims)).set_stride(strides).set_alignment(kArrayAlignment);
    return tensor;
  }

  Tensor Input(Dims dims) {
    return Shaped(graph_.tensor(frontend::graph::Tensor_attributes().set_uid(++stored_)), dims);
  }

  template <typename Attributes>
  Attributes Window() const {
    return Attributes()
        .set_padding(ToVector(config_.padding()))
        .set_stride(ToVector(config_.strides()))
        .set_dilation(ToVector(config_.dilations()));
  }

  Tensor WithEpilogue(Tensor y) {
    const auto apply = [&](frontend::PointwiseMode_t mode, const auto&... others) {
      y = graph_.pointwise(Shaped(y, config_.y()), others...,
                           frontend::graph::Pointwise_attributes().set_mode(mode));
    };
    std::vector<int64_t> channels(config_.y_size(), 1);
    channels[1] = config_.y(1);
    const Tensor bias = config_.bias() ? Input(channels) : nullptr;
    // cuDNN's precompiled kernels add the residual before the bias.
    if (config_.residual()) apply(frontend::PointwiseMode_t::ADD, Input(config_.y()));
    if (config_.bias()) apply(frontend::PointwiseMode_t::ADD, bias);
    if (config_.relu()) apply(frontend::PointwiseMode_t::RELU_FWD);
    return Shaped(y, config_.y());
  }

  Graph& graph_;
  const Config& config_;
  int64_t stored_ = 0;
};

// A graph whose plans are the engines that cuDNN suggests, best first. Those that would not repeat
// or would lose accuracy refuse to be built.
absl::StatusOr<std::shared_ptr<Graph>> Suggest(const Cudnn& cudnn, const Config& config,
                                               bool may_compile) {
  const std::shared_ptr<Graph> graph = NewGraph(cudnn, config.type());
  GraphWriter(*graph, config).Write();
  RETURN_IF_ERROR(ToStatus(graph->validate()));
  if (graph->build_operation_graph(cudnn.handle()).is_bad() ||
      graph->create_execution_plans({frontend::HeurMode_t::A, frontend::HeurMode_t::FALLBACK})
          .is_bad())
    return Unimplemented("cuDNN has no kernel for this convolution");
  using enum frontend::NumericalNote_t;
  graph->deselect_numeric_notes({NONDETERMINISTIC, DOWN_CONVERT_INPUTS, REDUCED_PRECISION_REDUCTION,
                                 FFT, WINOGRAD, WINOGRAD_TILE_4x4, WINOGRAD_TILE_6x6,
                                 WINOGRAD_TILE_13x13});
  if (config.type() == proto::F32 && config.full_precision())
    graph->deselect_numeric_notes({TENSOR_CORE});
  if (!may_compile) graph->deselect_behavior_notes({frontend::BehaviorNote_t::RUNTIME_COMPILATION});
  return graph;
}

absl::StatusOr<std::vector<LibraryKernel>> Search(const Cudnn& cudnn, const Config& config,
                                                  KernelSearch search, bool may_compile) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Graph> graph, Suggest(cudnn, config, may_compile));
  std::vector<LibraryKernel> kernels;
  std::set<std::string> others;
  for (int rank = search.first_rank.value_or(0);
       rank < graph->get_execution_plan_count() && std::ssize(kernels) < search.most; ++rank) {
    if (graph->build_plan_at_index(rank).is_bad()) continue;
    LibraryKernel kernel = KernelAt(cudnn, graph, rank);
    if (kernel.scratch_bytes > config.scratch_limit() ||
        (config.has_engine() && kernel.algorithm != config.engine())) {
      others.insert(absl::StrCat(kernel.algorithm, " (", kernel.scratch_bytes, " bytes)"));
    } else {
      kernels.push_back(std::move(kernel));
    }
  }
  if (!kernels.empty()) return kernels;
  if (others.empty()) return Unimplemented("cuDNN has no repeatable kernel for this convolution");
  return InvalidArgument("cuDNN has no algorithm ",
                         config.has_engine() ? absl::StrCat(config.engine(), " ") : "",
                         "that fits in ", config.scratch_limit(), " bytes of scratch; it has ",
                         absl::StrJoin(others, ", "));
}

}  // namespace

absl::StatusOr<std::vector<LibraryKernel>> FindConvolutionKernels(const Cudnn& cudnn,
                                                                  const Config& config,
                                                                  KernelSearch search) try {
  // An engine that compiles takes a second to set up. An epilogue is not worth that, but for groups
  // the other engines can be very slow, and a plain convolution may have no other.
  if (HasEpilogue(config)) return Search(cudnn, config, search, /*may_compile=*/false);
  if (config.x(1) == config.w(1) && !search.first_rank) {
    if (auto kernels = Search(cudnn, config, search, /*may_compile=*/false); kernels.ok())
      return kernels;
  }
  return Search(cudnn, config, search, /*may_compile=*/true);
} catch (const std::runtime_error& error) {
  return Internal("cuDNN failed: ", error.what());
}

}  // namespace fusor

#include "runtime/libraries/cudnn/attention.h"

#include "absl/container/inlined_vector.h"
#include "runtime/libraries/cudnn/graphs.h"

namespace fusor {
namespace {

using namespace graphs;
using Config = proto::CudnnAttention;
using frontend::graph::Tensor_attributes;

class GraphWriter {
 public:
  GraphWriter(Graph& graph, const Config& config) : graph_(graph), config_(config) {}

  // Returns where each tensor starts in its buffer, in bytes.
  std::vector<int64_t> Write() && {
    const Tensor q = Input(0);
    const Tensor k = Input(1);
    const Tensor v = Input(2);
    config_.outputs_size() > 1 ? WriteGradient(q, k, v) : WriteForward(q, k, v);
    return std::move(offsets_);
  }

 private:
  void WriteForward(const Tensor& q, const Tensor& k, const Tensor& v) {
    auto attributes = Options<frontend::graph::SDPA_attributes>(/*bias=*/3);
    attributes.set_generate_stats(config_.gives_log_sum_exp());
    const auto [y, log_sum_exp] = graph_.sdpa(q, k, v, attributes);
    Place(y, config_.outputs(0))->set_output(true);
    if (config_.gives_log_sum_exp()) PlaceStatistics(log_sum_exp)->set_output(true);
  }

  void WriteGradient(const Tensor& q, const Tensor& k, const Tensor& v) {
    const Tensor y = Input(3);
    const Tensor log_sum_exp = PlaceStatistics(NewTensor());
    const Tensor dy = Input(4);
    auto attributes = Options<frontend::graph::SDPA_backward_attributes>(/*bias=*/5);
    attributes.set_deterministic_algorithm(!config_.may_vary());
    const Tensor dbias = config_.outputs_size() > 3 ? NewTensor() : nullptr;
    if (dbias != nullptr) attributes.set_dbias(dbias);
    const auto [dq, dk, dv] = graph_.sdpa_backward(q, k, v, y, dy, log_sum_exp, attributes);
    for (int i = 0; const Tensor& gradient : {dq, dk, dv, dbias}) {
      if (gradient != nullptr) Place(gradient, config_.outputs(i++))->set_output(true);
    }
  }

  template <typename Attributes>
  Attributes Options(int bias) {
    Attributes attributes;
    attributes.set_attn_scale(config_.scale());
    if (config_.is_causal()) attributes.set_causal_mask(true);
    if (config_.window() > 0) attributes.set_diagonal_band_left_bound(config_.window());
    if (config_.inputs_size() > bias) attributes.set_bias(Input(bias));
    if (config_.is_padded()) {
      const int64_t batch = config_.inputs(0).dims(0);
      attributes.set_padding_mask(true).set_seq_len_q(Integers(DataType_t::INT32, batch));
      attributes.set_seq_len_kv(Integers(DataType_t::INT32, batch));
    }
    if (config_.dropout() > 0) {
      const Tensor seed = Integers(DataType_t::INT64, 1);
      attributes.set_dropout(config_.dropout(), seed, Integers(DataType_t::INT64, 1));
    }
    return attributes;
  }

  Tensor NewTensor() { return graph_.tensor(Tensor_attributes()); }

  // Gives the tensor the next buffer.
  Tensor Place(Tensor tensor, const std::vector<int64_t>& dims, const std::vector<int64_t>& strides,
               int64_t offset = 0) {
    offsets_.push_back(offset);
    tensor->set_dim(dims).set_stride(strides).set_uid(std::ssize(offsets_));
    return tensor;
  }

  Tensor Place(Tensor tensor, const Config::Array& array) {
    constexpr int64_t kElementBytes = 2;
    return Place(std::move(tensor), {array.dims().begin(), array.dims().end()},
                 {array.strides().begin(), array.strides().end()}, array.offset() * kElementBytes);
  }

  Tensor PlaceStatistics(Tensor tensor) {
    const auto& q = config_.inputs(0).dims();
    tensor->set_data_type(DataType_t::FLOAT);
    return Place(std::move(tensor), {q[0], q[1], q[2], 1}, {q[1] * q[2], q[2], 1, 1});
  }

  Tensor Input(int number) { return Place(NewTensor(), config_.inputs(number)); }

  Tensor Integers(DataType_t type, int64_t count) {
    Tensor tensor = Place(NewTensor(), {count, 1, 1, 1}, {1, 1, 1, 1});
    tensor->set_data_type(type);
    return tensor;
  }

  Graph& graph_;
  const Config& config_;
  std::vector<int64_t> offsets_;
};

absl::StatusOr<int> BuildFirstPlan(const Cudnn& cudnn, Graph& graph) {
  frontend::error_t result = graph.validate();
  if (result.is_good()) result = graph.build_operation_graph(cudnn.handle());
  if (result.is_good()) result = graph.create_execution_plans({frontend::HeurMode_t::A});
  const int64_t plans = result.is_good() ? graph.get_execution_plan_count() : 0;
  for (int rank = 0; rank < plans; ++rank) {
    result = graph.build_plan_at_index(rank);
    if (result.is_good()) return rank;
  }
  return Unimplemented("cuDNN has no kernel for this attention (--dnn=generated runs without it): ",
                       result.get_message());
}

}  // namespace

absl::StatusOr<LibraryKernel> MakeAttentionKernel(const Cudnn& cudnn, const Config& config) try {
  const std::shared_ptr<Graph> graph = NewGraph(cudnn, config.type());
  const std::vector<int64_t> offsets = GraphWriter(*graph, config).Write();
  ASSIGN_OR_RETURN(const int rank, BuildFirstPlan(cudnn, *graph));
  LibraryKernel kernel = KernelAt(cudnn, graph, rank);
  kernel.enqueue = [offsets, enqueue = std::move(kernel.enqueue)](
                       Stream& stream, absl::Span<void* const> buffers, void* scratch) {
    absl::InlinedVector<void*, 16> starts;
    for (size_t i = 0; i < buffers.size(); ++i)
      starts.push_back(static_cast<char*>(buffers[i]) + offsets[i]);
    return enqueue(stream, starts, scratch);
  };
  return kernel;
} catch (const std::runtime_error& error) {
  return Internal("cuDNN failed: ", error.what());
}

}  // namespace fusor

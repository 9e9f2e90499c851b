#include "runtime/libraries/cudnn/batch_norm.h"

#include "runtime/libraries/blend_factor.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Config = proto::CudnnBatchNorm;
using Buffers = absl::Span<void* const>;

constexpr cudnnBatchNormOps_t kNoFusedOps = CUDNN_BATCHNORM_OPS_BN;

class Normalizer {
 public:
  Normalizer(const Cudnn& cudnn, Config config) : cudnn_(cudnn), config_(std::move(config)) {}

  absl::Status Initialize() {
    ASSIGN_OR_RETURN(
        data_, cudnn_.DescribeTensor(config_.type(), config_.channels_last(),
                                     {config_.batch(), config_.channels(), config_.pixels(), 1}));
    ASSIGN_OR_RETURN(channels_, cudnn_.DescribeTensor(is_double() ? proto::F64 : proto::F32, false,
                                                      {1, config_.channels(), 1, 1}));
    if (config_.mode() == Config::TRAINING) {
      RETURN_IF_ERROR(CUDNN_CALL(cudnn_, cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize,
                                 cudnn_.handle(), mode(), kNoFusedOps, data_.get(), nullptr,
                                 data_.get(), channels_.get(), nullptr, &workspace_bytes_));
    } else if (config_.mode() == Config::GRADIENT) {
      RETURN_IF_ERROR(CUDNN_CALL(cudnn_, cudnnGetBatchNormalizationBackwardExWorkspaceSize,
                                 cudnn_.handle(), mode(), kNoFusedOps, data_.get(), nullptr,
                                 data_.get(), nullptr, data_.get(), channels_.get(), nullptr,
                                 &workspace_bytes_));
    }
    return absl::OkStatus();
  }

  int64_t scratch_bytes() const { return running_mean_offset() + channel_bytes(); }

  absl::Status Enqueue(Stream& stream, Buffers buffers, void* scratch) const {
    RETURN_IF_ERROR(cudnn_.UseStream(stream));
    if (config_.mode() == Config::INFERENCE) return Infer(buffers.first(5), buffers[5]);
    if (config_.mode() == Config::TRAINING)
      return Train(stream, buffers.first(3), buffers.subspan(3), scratch);
    return Differentiate(buffers.first(5), buffers.subspan(5), scratch);
  }

 private:
  absl::Status Infer(Buffers in, void* y) const {
    return CUDNN_CALL(cudnn_, cudnnBatchNormalizationForwardInference, cudnn_.handle(),
                      CUDNN_BATCHNORM_SPATIAL, Factor<1>(), Factor<0>(), data_.get(), in[0],
                      data_.get(), y, channels_.get(), in[1], in[2], in[3], in[4],
                      config_.epsilon());
  }

  // The variance comes from the running statistics, given all the weight: recovering it from the
  // inverse deviation would cancel when it is far below epsilon.
  absl::Status Train(Stream& stream, Buffers in, Buffers out, void* scratch) const {
    char* running_mean = static_cast<char*>(scratch) + running_mean_offset();
    RETURN_IF_ERROR(stream.Zero(running_mean, channel_bytes()));
    RETURN_IF_ERROR(stream.Zero(out[3], channel_bytes()));
    return CUDNN_CALL(cudnn_, cudnnBatchNormalizationForwardTrainingEx, cudnn_.handle(), mode(),
                      kNoFusedOps, Factor<1>(), Factor<0>(), data_.get(), in[0], nullptr, nullptr,
                      data_.get(), out[0], channels_.get(), in[1], in[2],
                      /*exponentialAverageFactor=*/1.0, running_mean, out[3], config_.epsilon(),
                      out[1], out[2], nullptr, scratch, workspace_bytes_, nullptr, 0);
  }

  absl::Status Differentiate(Buffers in, Buffers out, void* scratch) const {
    return CUDNN_CALL(cudnn_, cudnnBatchNormalizationBackwardEx, cudnn_.handle(), mode(),
                      kNoFusedOps, Factor<1>(), Factor<0>(), Factor<1>(), Factor<0>(), data_.get(),
                      in[0], nullptr, nullptr, data_.get(), in[4], nullptr, nullptr, data_.get(),
                      out[0], channels_.get(), in[1], nullptr, out[1], out[2], config_.epsilon(),
                      in[2], in[3], nullptr, scratch, workspace_bytes_, nullptr, 0);
  }

  // The persistent mode is cuDNN's fast path for channels last; for NCHW it can overflow.
  cudnnBatchNormMode_t mode() const {
    const bool fast = config_.channels_last() && !is_double() && config_.channels() % 4 == 0;
    return fast ? CUDNN_BATCHNORM_SPATIAL_PERSISTENT : CUDNN_BATCHNORM_SPATIAL;
  }

  template <int kValue>
  const void* Factor() const {
    return BlendFactor<kValue>(is_double());
  }

  bool is_double() const { return config_.type() == proto::F64; }
  int64_t running_mean_offset() const {
    return RoundUp(static_cast<int64_t>(workspace_bytes_), kBufferAlignment);
  }
  int64_t channel_bytes() const { return config_.channels() * (is_double() ? 8 : 4); }

  const Cudnn& cudnn_;
  Config config_;
  Cudnn::Tensor data_;
  Cudnn::Tensor channels_;
  size_t workspace_bytes_ = 0;
};

}  // namespace

absl::StatusOr<LibraryKernel> MakeBatchNormKernel(const Cudnn& cudnn, const Config& config) {
  Normalizer normalizer(cudnn, config);
  RETURN_IF_ERROR(normalizer.Initialize());
  return LibraryKernel{.scratch_bytes = normalizer.scratch_bytes(),
                       .enqueue = std::bind_front(&Normalizer::Enqueue, normalizer)};
}

}  // namespace fusor

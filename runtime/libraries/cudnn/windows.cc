#include "runtime/libraries/cudnn/windows.h"

#include "runtime/libraries/blend_factor.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Buffers = absl::Span<void* const>;

class Pool {
 public:
  Pool(const Cudnn& cudnn, const proto::CudnnPool& config)
      : cudnn_(cudnn),
        config_(config),
        // cuDNN has only the average, so a sum is that times the taps.
        scale_(config.is_max() ? 1 : static_cast<double>(Product(config.window()))),
        narrow_scale_(static_cast<float>(scale_)) {}

  absl::Status Initialize() {
    // With one channel both layouts are the same memory, and cuDNN's channels-first kernels suit
    // it.
    const bool channels_last = config_.x(1) > 1;
    ASSIGN_OR_RETURN(x_, cudnn_.DescribeTensor(config_.type(), channels_last, config_.x()));
    ASSIGN_OR_RETURN(y_, cudnn_.DescribeTensor(config_.type(), channels_last, config_.y()));
    cudnnPoolingDescriptor_t pooling = nullptr;
    RETURN_IF_ERROR(CUDNN_CALL(cudnn_, cudnnCreatePoolingDescriptor, &pooling));
    pooling_.reset(pooling, cudnn_.api().cudnnDestroyPoolingDescriptor);
    const auto ints = [](const auto& field) {
      return std::vector<int>(field.begin(), field.end());
    };
    return CUDNN_CALL(cudnn_, cudnnSetPoolingNdDescriptor, pooling,
                      config_.is_max() ? CUDNN_POOLING_MAX_DETERMINISTIC
                                       : CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
                      CUDNN_PROPAGATE_NAN, config_.window_size(), ints(config_.window()).data(),
                      ints(config_.padding()).data(), ints(config_.strides()).data());
  }

  absl::Status Enqueue(Stream& stream, Buffers buffers, void* /*scratch*/) const {
    RETURN_IF_ERROR(cudnn_.UseStream(stream));
    const bool is_double = config_.type() == proto::F64;
    const void* scale = is_double ? static_cast<const void*>(&scale_) : &narrow_scale_;
    if (!config_.is_gradient()) {
      return CUDNN_CALL(cudnn_, cudnnPoolingForward, cudnn_.handle(), pooling_.get(), scale,
                        x_.get(), buffers[0], BlendFactor<0>(is_double), y_.get(), buffers[1]);
    }
    // An average's gradient reads neither x nor y, so any arrays of their sizes do.
    void* dx = buffers.back();
    const void* dy = buffers[buffers.size() - 2];
    return CUDNN_CALL(cudnn_, cudnnPoolingBackward, cudnn_.handle(), pooling_.get(), scale,
                      y_.get(), config_.is_max() ? buffers[1] : dy, y_.get(), dy, x_.get(),
                      config_.is_max() ? buffers[0] : dx, BlendFactor<0>(is_double), x_.get(), dx);
  }

 private:
  const Cudnn& cudnn_;
  proto::CudnnPool config_;
  double scale_;
  float narrow_scale_;
  Cudnn::Tensor x_;
  Cudnn::Tensor y_;
  std::shared_ptr<cudnnPoolingStruct> pooling_;
};

class ResponseNormalizer {
 public:
  ResponseNormalizer(const Cudnn& cudnn, proto::CudnnLrn config)
      : cudnn_(cudnn), config_(std::move(config)) {}

  absl::Status Initialize() {
    const auto& dims = config_.dims();
    // cuDNN spreads pixels over threads, so rows of depth alone count as the pixels of one image.
    ASSIGN_OR_RETURN(
        data_, dims[2] == 1
                   ? cudnn_.DescribeTensor(config_.type(), true, {1, dims[1], dims[0], 1})
                   : cudnn_.DescribeTensor(config_.type(), false, {dims[0], dims[1], dims[2], 1}));
    cudnnLRNDescriptor_t lrn = nullptr;
    RETURN_IF_ERROR(CUDNN_CALL(cudnn_, cudnnCreateLRNDescriptor, &lrn));
    lrn_.reset(lrn, cudnn_.api().cudnnDestroyLRNDescriptor);
    // cuDNN divides alpha by the taps.
    const auto taps = static_cast<unsigned>(2 * config_.range() + 1);
    return CUDNN_CALL(cudnn_, cudnnSetLRNDescriptor, lrn, taps, config_.alpha() * taps,
                      config_.beta(), config_.bias());
  }

  absl::Status Enqueue(Stream& stream, Buffers buffers, void* /*scratch*/) const {
    RETURN_IF_ERROR(cudnn_.UseStream(stream));
    const void* one = BlendFactor<1>(config_.type() == proto::F64);
    const void* zero = BlendFactor<0>(config_.type() == proto::F64);
    cudnnTensorDescriptor_t data = data_.get();
    if (!config_.is_gradient()) {
      return CUDNN_CALL(cudnn_, cudnnLRNCrossChannelForward, cudnn_.handle(), lrn_.get(),
                        CUDNN_LRN_CROSS_CHANNEL_DIM1, one, data, buffers[0], zero, data,
                        buffers[1]);
    }
    return CUDNN_CALL(cudnn_, cudnnLRNCrossChannelBackward, cudnn_.handle(), lrn_.get(),
                      CUDNN_LRN_CROSS_CHANNEL_DIM1, one, data, buffers[1], data, buffers[2], data,
                      buffers[0], zero, data, buffers[3]);
  }

 private:
  const Cudnn& cudnn_;
  proto::CudnnLrn config_;
  Cudnn::Tensor data_;
  std::shared_ptr<cudnnLRNStruct> lrn_;
};

template <typename Layer>
absl::StatusOr<LibraryKernel> KernelOf(Layer layer) {
  RETURN_IF_ERROR(layer.Initialize());
  return LibraryKernel{.enqueue = std::bind_front(&Layer::Enqueue, std::move(layer))};
}

}  // namespace

absl::StatusOr<LibraryKernel> MakePoolKernel(const Cudnn& cudnn, const proto::CudnnPool& config) {
  return KernelOf(Pool(cudnn, config));
}

absl::StatusOr<LibraryKernel> MakeLrnKernel(const Cudnn& cudnn, const proto::CudnnLrn& config) {
  return KernelOf(ResponseNormalizer(cudnn, config));
}

}  // namespace fusor

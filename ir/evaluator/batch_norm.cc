#include <cmath>

#include "ir/evaluator/array_ops.h"

namespace fusor {
namespace {

// One channel's elements of an array.
class Channel {
 public:
  Channel(const Shape& shape, int64_t feature_index, int64_t channel)
      : channels_(shape.dim(feature_index)),
        run_(RowMajorStrides(shape.dims())[feature_index]),
        channel_(channel),
        count_(shape.count() / channels_) {}

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (int64_t i = 0; i < count_; ++i) visit((i / run_ * channels_ + channel_) * run_ + i % run_);
  }

  template <typename Term>
  double Sum(Term term) const {
    double sum = 0;
    ForEach([&](int64_t i) { sum += term(i); });
    return sum;
  }

  double count() const { return static_cast<double>(count_); }

 private:
  int64_t channels_;
  int64_t run_;
  int64_t channel_;
  int64_t count_;
};

}  // namespace

Leaves EvaluateBatchNorm(const Instruction& op, Operands operands) {
  const Literal& x = operands[0];
  const auto [epsilon, feature_index] = op.get<BatchNorm>();
  Leaves results;
  for (const Shape& shape : op.shape.Leaves()) results.emplace_back(shape);

  for (int64_t c = 0; c < x.shape().dim(feature_index); ++c) {
    const Channel channel(x.shape(), feature_index, c);
    const auto operand = [&](int i) { return operands[i].Get(c).real; };
    double mean = 0;
    double variance = 0;
    if (op.Is(Opcode::kBatchNormTraining)) {
      mean = channel.Sum([&](int64_t i) { return x.Get(i).real; }) / channel.count();
      variance = channel.Sum([&](int64_t i) { return std::pow(x.Get(i).real - mean, 2); }) /
                 channel.count();
      results[1].Set(c, Scalar::Real(mean));
      results[2].Set(c, Scalar::Real(variance));
    } else {
      const int mean_position = op.Is(Opcode::kBatchNormGrad) ? 2 : 3;
      mean = operand(mean_position);
      variance = operand(mean_position + 1);
    }
    const double deviation = std::sqrt(variance + epsilon);
    const auto normalized = [&](int64_t i) { return (x.Get(i).real - mean) / deviation; };

    if (!op.Is(Opcode::kBatchNormGrad)) {
      channel.ForEach([&](int64_t i) {
        results[0].Set(i, Scalar::Real(normalized(i) * operand(1) + operand(2)));
      });
      continue;
    }
    const auto dy = [&](int64_t i) { return operands[4].Get(i).real; };
    const double d_scale = channel.Sum([&](int64_t i) { return dy(i) * normalized(i); });
    const double d_offset = channel.Sum(dy);
    channel.ForEach([&](int64_t i) {
      const double centered = dy(i) - (d_offset + normalized(i) * d_scale) / channel.count();
      results[0].Set(i, Scalar::Real(centered * operand(1) / deviation));
    });
    results[1].Set(c, Scalar::Real(d_scale));
    results[2].Set(c, Scalar::Real(d_offset));
  }
  return results;
}

}  // namespace fusor

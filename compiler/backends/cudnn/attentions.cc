#include "compiler/backends/cudnn/attentions.h"

#include <cmath>

#include "compiler/backends/cudnn/calls.h"
#include "compiler/backends/strided_view.h"
#include "ops/attention.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;
using Config = proto::CudnnAttention;
using Users = InstructionMap<Arrays>;

// The kernels load 16 bytes at a time.
constexpr int64_t kVector = 8;

// Empty if cuDNN should take it. Each route has its own dropout, so the answer must be the same for
// an attention and its gradient.
std::string_view WhyNotCudnn(const Attention& a, const CompileOptions& options) {
  const Dims scores = a.ScoreDims();
  const auto [shallower, deeper] = std::minmax(a.q->dims()[3], a.v->dims()[3]);
  if (!IsNarrowFloat(a.q->type())) return "its attention takes only f16 and bf16";
  if (a.q->shape.count() == 0 || a.v->shape.count() == 0) return "an array is empty";
  if (shallower % kVector != 0 || deeper % kVector != 0 ||
      deeper > (options.device.arch == "sm_90" ? 256 : 128))
    return "its attention needs depths that are multiples of 8, up to 128, or 256 on sm_90";
  if (const auto rate = static_cast<float>(a.dropout); a.dropout > 0 && (rate == 0 || rate == 1))
    return "its dropout would round to 0 or 1";
  if (a.window > 0 && scores[2] > scores[3]) return "its window needs as many keys as queries";
  if (scores[2] == 1 || scores[3] == 1) return "one query or key makes few scores, which fuse";
  const double multiplications = static_cast<double>(Product(scores)) * static_cast<double>(deeper);
  return options.dnn == DnnRoute::kCudnn || multiplications >= kFewestLibraryMultiplications
             ? ""
             : "so small an attention is faster fused";
}

bool HasAlignedRows(const StridedView& view) {
  for (int d = 0; d < 3; ++d) {
    if (view.dims[d] > 1 && (view.strides[d] == 0 || view.strides[d] % kVector != 0)) return false;
  }
  return view.strides[3] == 1 && view.offset % kVector == 0;
}

void Describe(const Dims& dims, const Dims& strides, int64_t offset, Config::Array& array) {
  int64_t extent = 0;
  for (int d = 0; d < 4; ++d) extent = std::max(extent, dims[d] > 1 ? dims[d] * strides[d] : 0);
  array.mutable_dims()->Assign(dims.begin(), dims.end());
  for (int d = 0; d < 4; ++d) array.add_strides(dims[d] > 1 ? strides[d] : extent);
  array.set_offset(offset);
}

class Claim {
 public:
  Claim(const Instruction& op, const Attention& attention, const Users& users,
        const Instruction* root, Builder& builder)
      : op_(op), original_(attention), a_(attention), users_(users), root_(root), b_(builder) {}

  Instruction* Emit() && {
    if (a_.key_lengths != nullptr) {
      a_.query_lengths = Clamped(a_.query_lengths, a_.ScoreDims()[2]);
      a_.key_lengths = Clamped(a_.key_lengths, a_.ScoreDims()[3]);
    }
    if (NeedsAnotherKey()) AddHiddenKey();
    if (a_.bias != nullptr) a_.bias = ConformedBias();
    DescribeOptions();
    DescribeInputs();
    DescribeOutputs();
    Arrays results = b_.Unpack(Call());
    for (size_t i = 0; i < results.size(); ++i) results[i] = b_.Untranspose(results[i], orders_[i]);
    if (results.size() == 1) results.push_back(b_.Splat(op_.shape.elements()[1], 0));
    if (a_.key_lengths != nullptr) FillPadding(results);
    for (int i = 1; a_.is_gradient() && i < 3; ++i) results[i] = OfRealKeys(results[i], 2);
    if (a_.wants_bias_gradient) {
      Instruction* slopes = OrElse(a_.Mask(b_), results[3], 0);
      results[3] = original_.SumForBias(b_, OfRealKeys(slopes, 3));
    }
    return b_.Tuple(results);
  }

 private:
  Config& config() { return *call_.mutable_attention(); }

  Instruction* Clamped(Instruction* lengths, int64_t most) {
    return b_.Binary(kMinimum, b_.Binary(kMaximum, lengths, int64_t{0}), most);
  }

  // A bias's gradient has dense rows, whose length must be even. Dropout may depend on that length,
  // so then both passes get the key.
  bool NeedsAnotherKey() const {
    return a_.bias != nullptr && a_.ScoreDims()[3] % 2 == 1 &&
           (a_.wants_bias_gradient || a_.dropout > 0);
  }

  void AddHiddenKey() {
    Dims dims = a_.bias->dims();
    dims[3] = a_.ScoreDims()[3];
    a_.bias = b_.PadAlong(Stretched(b_, a_.bias, dims), 3, {0, 1},
                          b_.Splat({a_.bias->type(), {}}, -INFINITY));
    for (Instruction** x : {&a_.k, &a_.v}) *x = b_.PadAlong(*x, 2, {0, 1});
  }

  Instruction* OfRealKeys(Instruction* x, int64_t dimension) {
    return b_.SliceAlong(x, dimension, {0, original_.ScoreDims()[3]});
  }

  int64_t BiasPadding() const { return RoundUp(a_.ScoreDims()[3], kVector) - a_.ScoreDims()[3]; }

  // cuDNN repeats a bias only over the batch and the heads, and its gradient would sum those with
  // atomics.
  Instruction* ConformedBias() {
    Dims dims = a_.ScoreDims();
    Instruction* bias = Stretched(b_, a_.bias, dims);
    const Dims strides = StridedView::Of(bias, [](const StridedView&) { return true; }).strides;
    for (const int d : {0, 1}) {
      if (strides[d] == 0 && !a_.wants_bias_gradient) bias = b_.SliceAlong(bias, d, {0, 1});
    }
    if (BiasPadding() == 0 || HasAlignedRows(StridedView::Of(bias, HasAlignedRows))) return bias;
    return b_.SliceAlong(b_.PadAlong(bias, 3, {0, BiasPadding()}), 3, {0, dims[3]});
  }

  void DescribeOptions() {
    config().set_type(ToProto(a_.q->type()));
    config().set_scale(static_cast<float>(a_.scale));
    config().set_dropout(static_cast<float>(a_.dropout));
    config().set_is_causal(a_.is_causal);
    config().set_window(a_.window < a_.ScoreDims()[2] ? static_cast<int>(a_.window) : 0);
    config().set_is_padded(a_.key_lengths != nullptr);
    config().set_may_vary(a_.may_vary);
  }

  void DescribeInputs() {
    for (Instruction** operand : a_.Operands()) {
      if (*operand == nullptr) continue;
      const bool has_strides = (*operand)->shape.rank() == 4;
      const StridedView& view = inputs_.emplace_back(
          has_strides ? StridedView::Of(*operand, HasAlignedRows) : StridedView::Whole(*operand));
      if (has_strides) Describe(view.dims, view.strides, view.offset, *config().add_inputs());
    }
    if (a_.seed != nullptr) inputs_.push_back(StridedView::Whole(b_.Splat(a_.seed->shape, 0)));
  }

  // Those that read one of the op's results, or the op itself if it is read whole.
  Arrays ReadersOf(int64_t result) const {
    Arrays readers;
    for (Instruction* user : users_.at(&op_)) {
      if (user->Is(kGetTupleElement) && user->position() != result) continue;
      if (user == root_ || !user->Is(kGetTupleElement)) readers.push_back(user);
      if (user->Is(kGetTupleElement)) readers = Joined(readers, users_.at(user));
    }
    return readers;
  }

  // A result lies as its readers would have it, or else as its operand does.
  Dims OrderOf(int64_t result) const {
    bool is_returned = &op_ == root_;
    for (const Instruction* reader : ReadersOf(result)) {
      if (reader->Is(kTranspose) && reader->dimensions().back() == 3) return reader->dimensions();
      is_returned |= reader->Is(kTuple) || reader->Is(kGetTupleElement);
    }
    const Dims& strides = inputs_[result].strides;
    return !is_returned && strides[2] > strides[1] ? Dims{0, 2, 1, 3} : Dims{0, 1, 2, 3};
  }

  void DescribeOutputs() {
    for (int64_t i = 0; i < (a_.is_gradient() ? 3 : 1); ++i) {
      const Dims& order = orders_.emplace_back(OrderOf(i));
      const Dims& dims = (i == 0 ? op_.shape.elements()[0] : (i == 1 ? a_.k : a_.v)->shape).dims();
      Describe(dims, Pick(RowMajorStrides(Pick(dims, order)), InverseOrder(order)), 0,
               *config().add_outputs());
    }
    if (!a_.is_gradient() && (&op_ == root_ || !ReadersOf(1).empty())) {
      config().set_gives_log_sum_exp(true);
      orders_.push_back({0, 1, 2});
    }
    if (a_.wants_bias_gradient) {
      Describe(a_.ScoreDims(), RowMajorStrides(a_.ScoreDims()), 0, *config().add_outputs());
      orders_.push_back({0, 1, 2, 3});
    }
  }

  Arrays Body(Builder& b, const Arrays& bases) const {
    Attention inner = a_;
    for (size_t i = 0; Instruction** operand : inner.Operands()) {
      if (*operand == nullptr) continue;
      *operand = inputs_[i].Apply(b, bases[i]);
      ++i;
    }
    Arrays results = inner.Expand(b);
    results.resize(orders_.size());
    for (size_t i = 0; i < results.size(); ++i) results[i] = b.Transpose(results[i], orders_[i]);
    return results;
  }

  Instruction* Call() {
    const std::string name = a_.is_gradient() ? "attention-gradient" : "attention";
    LibraryCall call = CallToCudnn(call_, name);
    call.is_irreplaceable = a_.seed != nullptr;
    Arrays bases;
    for (const StridedView& input : inputs_) bases.push_back(input.base);
    return EmitLibraryCall(b_, std::move(call), name, bases,
                           [&](Builder& b, const Arrays& in) { return b.Pack(Body(b, in)); });
  }

  Instruction* OrElse(Instruction* holds, Instruction* x, double otherwise) {
    return holds != nullptr ? b_.Select(holds, x, b_.Splat(x->shape, otherwise)) : x;
  }

  // cuDNN makes no promise about the tiles that it skips, here or in a bias's gradient.
  void FillPadding(Arrays& results) {
    for (int i = 0; i < (a_.is_gradient() ? 3 : 2); ++i) {
      const Dims& dims = results[i]->dims();
      const auto is_within = [&](Instruction* own, Instruction* others) {
        Instruction* sees_any = b_.Compare(Direction::kGt, others, int64_t{0});
        return IsWithinLengths(b_, OrElse(sees_any, own, 0), dims, 2);
      };
      Instruction* holds = a_.is_gradient() && i > 0 ? is_within(a_.key_lengths, a_.query_lengths)
                                                     : is_within(a_.query_lengths, a_.key_lengths);
      results[i] = OrElse(holds, results[i], dims.size() == 3 ? -INFINITY : 0);
    }
  }

  const Instruction& op_;
  const Attention& original_;
  // With its operands as cuDNN takes them.
  Attention a_;
  const Users& users_;
  const Instruction* root_;
  Builder& b_;
  proto::CudnnCall call_;
  std::vector<StridedView> inputs_;
  // How each of the call's results lies.
  std::vector<Dims> orders_;
};

}  // namespace

absl::StatusOr<bool> ClaimAttentions(Module& module, const CompileOptions& options) {
  if (!options.device.has_libraries || options.dnn == DnnRoute::kGenerated) return false;
  bool changed = false;
  for (Computation* computation : module.computations()) {
    const Users users = UsersOf(*computation);
    Builder b(module, *computation);
    changed |= computation->Rewrite([&](Instruction& op) -> Instruction* {
      // The gradient then sees how an attention's result lies.
      if (op.Is(kGetTupleElement) && op.operand(0)->Is(kTuple))
        return op.operand(0)->operand(op.position());
      const std::optional<Attention> attention = Attention::Of(op);
      if (!attention || DeclinesCudnn(module, op, WhyNotCudnn(*attention, options))) return nullptr;
      return Claim(op, *attention, users, computation->root(), b).Emit();
    });
    RETURN_IF_ERROR(b.status());
  }
  return changed;
}

}  // namespace fusor

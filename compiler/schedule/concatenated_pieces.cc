#include "compiler/schedule/concatenated_pieces.h"

#include <ranges>

#include "absl/algorithm/container.h"
#include "compiler/backends/fusion_view.h"
#include "compiler/fusion/kernel_roots.h"
#include "compiler/schedule/alias_analysis.h"
#include "ir/builder.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Step = AliasAnalysis::Step;

constexpr int64_t kMinBytes = 1 << 20;
// A piece's runs must be whole sectors and fill a cache line, or reading them would cost more.
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kMinRunBytes = 128;

// Where a copy of an array lies in a larger one.
struct Place {
  int holder;
  int64_t dimension;
  int64_t start;
  Dims dims;
};

// A library reads only whole arrays, and so does a kernel that works in place.
bool CanReadASlice(const Step& step, int array) {
  if (!step.op->Is(Opcode::kFusion) || std::holds_alternative<LibraryCall>(step.op->attributes))
    return false;
  InstructionSet dependents;
  for (const Instruction* op : step.op->callees[0]->instructions()) {
    const bool depends = op->Is(Opcode::kParameter)
                             ? step.operands[op->position()] == array
                             : absl::c_any_of(op->operands, [&](const Instruction* operand) {
                                 return dependents.contains(operand);
                               });
    if (!depends) continue;
    if (op->kind() == OpKind::kProduct || RunsAlone(*op)) return false;
    dependents.insert(op);
  }
  return true;
}

class PieceReader {
 public:
  explicit PieceReader(Module& module)
      : module_(module), flow_(module.entry()), live_(flow_.LiveBytes()) {
    for (Instruction* op : module.entry().instructions()) {
      if (!op->shape.is_tuple()) first_names_.try_emplace(flow_.arrays_of.at(op)[0], op);
    }
    for (const AliasAnalysis::Array& array : flow_.arrays)
      last_reads_.push_back(array.readers.empty() ? array.writer : array.readers.back());
  }

  absl::StatusOr<bool> Run() && {
    peak_ = static_cast<int>(absl::c_max_element(live_) - live_.begin());
    // From the last concatenation back, so that a chain ends up in the one that holds it all.
    for (const Step& step : flow_.steps | std::views::take(peak_) | std::views::reverse) {
      if (!step.op->Is(Opcode::kFusion)) continue;
      const Arrays outputs = step.op->callees[0]->Outputs();
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs[i]->Is(Opcode::kConcatenate) && outputs.size() == step.outputs.size())
          RETURN_IF_ERROR(FreePieces(step, *outputs[i], step.outputs[i]));
      }
    }
    return !places_.empty();
  }

 private:
  absl::Status FreePieces(const Step& step, const Instruction& whole, int array) {
    const int64_t dimension = whole.dimensions()[0];
    Place place =
        places_.contains(array) ? places_[array] : Place{array, dimension, 0, whole.dims()};
    if (place.dimension != dimension || place.dims != whole.dims() ||
        last_reads_[place.holder] < peak_)
      return absl::OkStatus();
    const int64_t stride =
        Product(absl::MakeSpan(whole.dims()).subspan(dimension + 1)) * ByteWidth(whole.type());
    const bool has_whole_rows =
        first_names_.at(place.holder)->dims()[dimension] * stride % kSectorBytes == 0;
    for (const Instruction* piece : whole.operands) {
      place.dims = piece->dims();
      if (piece->Is(Opcode::kParameter) && has_whole_rows &&
          place.start * stride % kSectorBytes == 0 &&
          place.dims[dimension] * stride >= kMinRunBytes)
        RETURN_IF_ERROR(Free(step.operands[piece->position()], place));
      place.start += place.dims[dimension];
    }
    return absl::OkStatus();
  }

  absl::Status Free(int piece, const Place& place) {
    const std::vector<int>& readers = flow_.arrays[piece].readers;
    const std::vector<int> late(absl::c_lower_bound(readers, peak_), readers.end());
    if (flow_.ArenaBytes(piece) < kMinBytes || late.empty() || places_.contains(piece) ||
        holders_.contains(piece) ||
        !absl::c_all_of(late, [&](int step) { return CanReadASlice(flow_.steps[step], piece); }))
      return absl::OkStatus();
    // The holder may now live longer, which must not make a higher peak.
    std::vector<int64_t> live = live_;
    for (int step = peak_; step <= late.back(); ++step) {
      live[step] -= flow_.ArenaBytes(piece);
      if (step > last_reads_[place.holder]) live[step] += flow_.ArenaBytes(place.holder);
    }
    if (*std::max_element(live.begin() + peak_, live.end()) >
        *std::max_element(live_.begin() + peak_, live_.end()))
      return absl::OkStatus();
    live_ = std::move(live);
    last_reads_[place.holder] = std::max(last_reads_[place.holder], late.back());
    places_[piece] = place;
    holders_.insert(place.holder);
    for (const int step : late) RETURN_IF_ERROR(Redirect(flow_.steps[step], piece, place));
    return absl::OkStatus();
  }

  absl::Status Redirect(const Step& step, int piece, const Place& place) {
    Computation& fused = *step.op->callees[0];
    Builder b(module_, fused);
    fused.Rewrite([&](Instruction& op) -> Instruction* {
      if (!op.Is(Opcode::kParameter) || step.operands[op.position()] != piece) return nullptr;
      Instruction* holder = step.op->operands[op.position()] = first_names_.at(place.holder);
      const Shape before = std::exchange(op.shape, holder->shape);
      const SliceDim range = {place.start, place.start + place.dims[place.dimension]};
      return b.Reshape(b.SliceAlong(&op, place.dimension, range), before.dims());
    });
    return b.status();
  }

  Module& module_;
  AliasAnalysis flow_;
  std::vector<int64_t> live_;
  int peak_ = 0;
  // These are by array.
  absl::flat_hash_map<int, Instruction*> first_names_;
  std::vector<int> last_reads_;
  absl::flat_hash_map<int, Place> places_;
  absl::flat_hash_set<int> holders_;
};

}  // namespace

absl::StatusOr<bool> ReadPiecesFromConcatenations(Module& module) {
  return PieceReader(module).Run();
}

}  // namespace fusor

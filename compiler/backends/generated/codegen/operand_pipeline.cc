#include "compiler/backends/generated/codegen/operand_pipeline.h"

#include "support/arithmetic.h"

namespace fusor {

using enum TensorOp::Kind;

OperandPipeline::OperandPipeline(const ProductKernel& kernel, int first_map,
                                 proto::LaunchShape& launch)
    : k_(kernel), b_(kernel.b) {
  for (const int side : {0, 1}) {
    if (!UsesMap(side)) continue;
    const ProductDomain::Operand& operand = k_.domain.operand(side);
    maps_[side] = b_.Argument(first_map + launch.tensor_maps_size());
    proto::TensorMap& map = *launch.add_tensor_maps();
    map.set_argument(static_cast<int>(std::ranges::find(k_.view.inputs, operand.input) -
                                      k_.view.inputs.begin()));
    map.set_batch(k_.domain.batch());
    map.set_rows(operand.depth_is_minor ? operand.extent : k_.domain.depth());
    map.set_columns(operand.depth_is_minor ? k_.domain.depth() : operand.extent);
    map.set_box_rows(operand.depth_is_minor ? k_.plan.extent(side) : StepDepth(k_.domain));
  }
  if (launch.tensor_maps().empty()) return;
  b_.If(b_.Compare(Direction::kEq, b_.ThreadId(), k_.Int(0)), [&] {
    for (int stage = 0; stage < k_.plan.stages; ++stage)
      b_.Run({kInitBarrier}, {BarrierOf(k_.Int(stage)).ir});
    b_.Run({kPublishShared});
  });
  b_.BlockBarrier();
}

int OperandPipeline::lanes() const { return kMaxChunkBytes / ByteWidth(k_.domain.operand_type()); }

Pointer OperandPipeline::BarrierOf(Value stage) const {
  return b_.Offset(k_.StageAt(k_.Int(k_.plan.stages)), Type::kU64, stage);
}

IndexExpr OperandPipeline::FirstDepth(Stretch& stretch, const Stretch::Tile& tile,
                                      Value step) const {
  const int64_t steps = k_.plan.Steps(k_.domain);
  return (tile.split * steps + stretch.indices.Bind(step, {0, steps - 1})) * StepDepth(k_.domain);
}

std::vector<OperandPipeline::Piece> OperandPipeline::PiecesOf(Stretch& stretch, int side,
                                                              const Stretch::Tile& tile, Value step,
                                                              Value stage) const {
  const ProductDomain::Operand& operand = k_.domain.operand(side);
  const Pointer base = k_.StageAt(stage);
  const IndexExpr first_depth = FirstDepth(stretch, tile, step);
  const int line_chunks =
      (operand.depth_is_minor ? StepDepth(k_.domain) : k_.plan.extent(side)) / lanes();
  std::vector<Piece> pieces;
  for (int i = 0; i < k_.plan.Chunks(side); ++i) {
    const IndexExpr number = stretch.thread + int64_t{i} * k_.plan.threads();
    IndexExpr along = number / line_chunks;
    IndexExpr depth = number % line_chunks * lanes();
    if (!operand.depth_is_minor) std::swap(along, depth);
    Piece& piece = pieces.emplace_back();
    piece.target = stretch.InTile(k_.TileIn(base, side), side, along, depth);
    IndexExpr& minor = operand.depth_is_minor ? depth : along;
    minor = minor + stretch.lane;
    piece.element =
        k_.domain.OperandAt(side, tile.batch, tile.start[side] + along, first_depth + depth);
    piece.offset = Linearize(AtLane(piece.element.index, 0), operand.array->dims());

    int64_t start = k_.plan.TileBytes(k_.domain, 0) + k_.plan.TileBytes(k_.domain, 1) +
                    (side == 1 ? k_.plan.StreamBytes(k_.domain, 0) : 0);
    for (const Instruction* stream : operand.streams) {
      if (std::ssize(piece.slots) == StreamInPlace(k_.domain, side)) {
        piece.slots.push_back(piece.target);
        continue;
      }
      const int bytes = lanes() * ByteWidth(stream->type());
      piece.slots.push_back(stretch.indices.Address(base, Type::kU8, number * bytes + start));
      start += int64_t{k_.plan.Chunks(side)} * k_.plan.threads() * bytes;
    }
  }
  return pieces;
}

void OperandPipeline::Fetch(Value count) {
  const int64_t steps = k_.plan.Steps(k_.domain);
  IndexEmitter indices(b_, 1);
  const IndexExpr number = indices.Bind(count, {0, INT32_MAX});
  const Value tile =
      b_.Add(b_.BlockId(), b_.Mul(indices.Emit(number / steps), k_.Int(k_.plan.blocks)));
  const Value step = indices.Emit(number % steps);
  const Value stage = k_.StageOf(count);
  b_.If(b_.Compare(Direction::kLt, tile, k_.Int(k_.plan.Tiles(k_.domain))), [&] {
    if (UsesMap(0) || UsesMap(1))
      b_.If(b_.Compare(Direction::kEq, b_.ThreadId(), k_.Int(0)),
            [&] { FetchBoxes(tile, step, stage); });
    for (const int side : {0, 1}) {
      if (!UsesMap(side)) FetchChunks(side, tile, step, stage);
    }
  });
  if (!UsesMap(0) || !UsesMap(1)) b_.Run({kCommitCopies});
}

void OperandPipeline::FetchBoxes(Value tile, Value step, Value stage) {
  Stretch stretch(k_, 1);
  const Stretch::Tile place = stretch.Locate(tile);
  const Value depth = stretch.indices.Emit(FirstDepth(stretch, place, step));
  const Pointer barrier = BarrierOf(stage);
  int bytes = 0;
  for (const int side : {0, 1}) bytes += UsesMap(side) ? k_.plan.TileBytes(k_.domain, side) : 0;
  b_.Run({kExpectBytes}, {barrier.ir, k_.Int(bytes).ir});
  for (const int side : {0, 1}) {
    if (!UsesMap(side)) continue;
    const bool by_depth = k_.domain.operand(side).depth_is_minor;
    const int box = by_depth ? k_.plan.extent(side) : StepDepth(k_.domain);
    for (int64_t first = 0; first < k_.plan.extent(side); first += box) {
      const Value along = stretch.indices.Emit(place.start[side] + first);
      const Pointer target =
          b_.Offset(k_.TileIn(k_.StageAt(stage), side), Type::kU8, k_.Int(first * kLineBytes));
      b_.Run({kCopyBox},
             {target.ir, maps_[side].ir, (by_depth ? depth : along).ir,
              (by_depth ? along : depth).ir, stretch.indices.Emit(place.batch).ir, barrier.ir});
    }
  }
}

void OperandPipeline::FetchChunks(int side, Value tile, Value step, Value stage) {
  const Instructions& streams = k_.domain.operand(side).streams;
  if (streams.empty()) return;
  Stretch stretch(k_, lanes());
  for (const Piece& piece : PiecesOf(stretch, side, stretch.Locate(tile), step, stage)) {
    // A chunk lies inside its array or outside, so its first lane speaks for all.
    const Condition exists = stretch.indices.Emit(piece.element.guard.AtLane(0));
    for (size_t i = 0; i < streams.size(); ++i) {
      const int width = ByteWidth(streams[i]->type());
      const int bytes = std::min(lanes() * width, kMaxChunkBytes);
      for (int64_t first = 0; first < lanes(); first += bytes / width) {
        const Pointer source = stretch.indices.Address(stretch.elements.BufferOf(streams[i]),
                                                       streams[i]->type(), piece.offset + first);
        b_.Run({kCopyAsync},
               {b_.Offset(piece.slots[i], Type::kU8, k_.Int(first * width)).ir, source.ir,
                b_.Select(exists, k_.Int(bytes), k_.Int(0)).ir, k_.Int(bytes).ir});
      }
    }
  }
}

void OperandPipeline::RunPrologue(int side, Value tile, Value step, Value stage) {
  // Their loads are in flight together.
  constexpr size_t kChunksAtOnce = 4;
  const ProductDomain::Operand& operand = k_.domain.operand(side);
  Stretch stretch(k_, lanes());
  const Stretch::Tile place = stretch.Locate(tile);
  const std::vector<Piece> pieces = PiecesOf(stretch, side, place, step, stage);
  for (size_t first = 0; first < pieces.size(); first += kChunksAtOnce) {
    const auto batch = absl::MakeSpan(pieces).subspan(first, kChunksAtOnce);
    for (const Piece& piece : batch) {
      for (size_t i = 0; const Access& stream : k_.domain.StreamsAt(side, piece.element.index)) {
        stretch.elements.Provide(stream.operand, stream.index,
                                 b_.LoadShared(piece.slots[i++], stream.operand->type(), lanes()));
      }
    }
    for (const Piece& piece : batch) {
      const Value value =
          b_.Splat(stretch.elements.Evaluate(operand.array, piece.element.index), lanes());
      b_.StoreShared(piece.target, b_.Select(stretch.indices.Emit(piece.element.guard), value,
                                             b_.Number(value.type, 0)));
      // Every tile along the other side has this element too.
      Guard stores = piece.element.guard;
      stores.RequireBelow(place.place[1 - side], 1);
      for (const Instruction* output : operand.outputs)
        stretch.elements.Output(
            output, Reshape(piece.element.index, operand.array->dims(), output->dims()), stores);
    }
    stretch.elements.FlushStores();
  }
}

void OperandPipeline::ReceiveChunks(Value count, Value tile, Value step) {
  if (UsesMap(0) && UsesMap(1)) return;
  b_.Run({kWaitForCopies}, {k_.Int(k_.plan.stages - 2).ir});
  for (const int side : {0, 1}) {
    const ProductDomain::Operand& operand = k_.domain.operand(side);
    if (operand.input == nullptr || !operand.is_aligned)
      RunPrologue(side, tile, step, k_.StageOf(count));
  }
  if (k_.plan.NeedsFence(k_.domain)) b_.Run({kPublishShared});
}

void OperandPipeline::ReceiveBoxes(Value count) {
  if (!UsesMap(0) && !UsesMap(1)) return;
  IndexEmitter indices(b_, 1);
  const Value parity = indices.Emit(indices.Bind(count, {0, INT32_MAX}) / k_.plan.stages % 2);
  b_.Run({kWaitForBarrier}, {BarrierOf(k_.StageOf(count)).ir, parity.ir});
}

}  // namespace fusor

#include "compiler/backends/generated/codegen/product_epilogue.h"

#include "runtime/device_description.h"
#include "support/arithmetic.h"

namespace fusor {

ProductEpilogue::ProductEpilogue(const ProductKernel& kernel, const ProductFolds& folds,
                                 BumpAllocator& scratch)
    : k_(kernel), b_(kernel.b), folds_(folds) {
  if (k_.plan.splits > 1)
    partial_sums_ = scratch.Allocate(b_, Type::kF32,
                                     k_.plan.Tiles(k_.domain) * k_.plan.rows() * k_.plan.columns);
}

void ProductEpilogue::ForEachPair(const Stretch& stretch, const Values& sums, int half,
                                  PairVisitor visit) const {
  for (int slab = 0; slab < k_.plan.slabs; ++slab) {
    for (int column = 0; column < k_.plan.columns; column += 8) {
      const int first = k_.FirstSum(slab, column) + 2 * half;
      visit(stretch.RowOfSums(slab, half), stretch.thread % 4 * 2 + column,
            b_.Concatenate({sums[first], sums[first + 1]}));
    }
  }
}

Values ProductEpilogue::FinishTile(const Values& sums, Value tile, Pointer stage,
                                   Values state) const {
  if (k_.plan.splits > 1) {
    WritePartialSums(sums, tile);
    return state;
  }
  for (int round = 0; round < k_.plan.StagingRounds(k_.domain); ++round) {
    b_.BlockBarrier();
    Stage(sums, tile, stage, round);
    b_.BlockBarrier();
    state = b_.Loop(k_.plan.Passes(k_.domain) / k_.plan.unrolled_passes, state,
                    [&](Value batch, Values carried) {
                      return RunPasses(tile, stage, round, batch, std::move(carried));
                    });
  }
  return state;
}

// In two rounds, each has 8 of every 16 rows.
void ProductEpilogue::Stage(const Values& sums, Value tile, Pointer stage, int round) const {
  const ProductDomain& domain = k_.domain;
  const bool is_whole = k_.plan.StagingRounds(domain) == 1;
  const int width = ByteWidth(domain.staged().type());
  Stretch stretch(k_, 2);
  const Stretch::Tile place = stretch.Locate(tile);
  for (int half = round; half <= (is_whole ? 1 : round); ++half) {
    ForEachPair(
        stretch, sums, half, [&](const IndexExpr& row, const IndexExpr& column, Value pair) {
          stretch.elements.ProvideResult(&domain.product(),
                                         b_.Convert(pair, domain.product().type()));
          const Index index = domain.ResultAt(domain.staged(), place.batch, place.start[0] + row,
                                              place.start[1] + column + stretch.lane);
          const IndexExpr line = is_whole ? row : row / 16 * 8 + row % 8;
          b_.StoreShared(stretch.Swizzled(stage, line, column * width, k_.plan.columns * width),
                         b_.Splat(stretch.elements.Evaluate(&domain.staged(), index), 2));
        });
  }
}

Values ProductEpilogue::RunPasses(Value tile, Pointer stage, int round, Value batch,
                                  Values state) const {
  const ProductDomain& domain = k_.domain;
  const ProductPlan& plan = k_.plan;
  const int lanes = EpilogueLanes(domain);
  const Type type = domain.staged().type();
  Stretch stretch(k_, lanes);
  const Stretch::Tile place = stretch.Locate(tile);
  const IndexExpr first_pass =
      stretch.indices.Bind(batch, {0, plan.Passes(domain) / plan.unrolled_passes - 1}) *
      plan.unrolled_passes;
  const IndexExpr within = stretch.thread % (plan.columns / lanes) * lanes;
  for (int pass = 0; pass < plan.unrolled_passes; ++pass) {
    const IndexExpr line =
        (first_pass + pass) * plan.RowsOfPass(domain) + stretch.thread / (plan.columns / lanes);
    const Pointer chunk =
        stretch.Swizzled(stage, line, within * ByteWidth(type), plan.columns * ByteWidth(type));
    stretch.elements.ProvideResult(&domain.staged(), b_.LoadShared(chunk, type, lanes));
    const IndexExpr row =
        place.start[0] +
        (plan.StagingRounds(domain) == 1 ? line : line / 8 * 16 + int64_t{round} * 8 + line % 8);
    Output(stretch, place.batch, row, place.start[1] + within);
    state = folds_.Add(stretch, state, place, row, place.start[1] + within);
  }
  stretch.elements.FlushStores();
  return state;
}

void ProductEpilogue::Output(Stretch& stretch, const IndexExpr& batch, const IndexExpr& row,
                             const IndexExpr& column) const {
  const ProductDomain& domain = k_.domain;
  const Guard exists = InBounds({batch, row, column + stretch.lane},
                                {domain.batch(), domain.rows(), domain.columns()});
  for (const Instruction* output : domain.outputs())
    stretch.elements.Output(output, domain.ResultAt(*output, batch, row, column + stretch.lane),
                            exists);
}

void ProductEpilogue::WritePartialSums(const Values& sums, Value tile) const {
  Stretch stretch(k_, 1);
  const IndexExpr number = stretch.indices.Bind(tile, {0, k_.plan.Tiles(k_.domain) - 1});
  const IndexExpr first_row = stretch.Locate(number).start[0];
  for (const int half : {0, 1}) {
    ForEachPair(
        stretch, sums, half, [&](const IndexExpr& row, const IndexExpr& column, Value pair) {
          const IndexExpr offset = (number * k_.plan.rows() + row) * k_.plan.columns + column;
          b_.StoreGlobal(stretch.indices.Address(partial_sums_, Type::kF32, offset), pair,
                         stretch.indices.Emit(InBounds({first_row + row}, {k_.domain.rows()})),
                         CachePolicy::kNormal);
        });
  }
}

void ProductEpilogue::AddUpSplits() const {
  constexpr int kLanes = 4;
  constexpr int64_t kLoadsInFlight = 16;
  const ProductDomain& domain = k_.domain;
  const ProductPlan& plan = k_.plan;
  const Dims chunks = {domain.batch(), domain.rows(), CeilDiv(domain.columns(), kLanes)};
  const int64_t at_once = plan.blocks * plan.threads();
  const int64_t rounds = CeilDiv(Product(chunks), at_once);
  const int64_t trips = CeilDiv(plan.splits, kLoadsInFlight);
  const int64_t loads = CeilDiv(plan.splits, trips);
  b_.Loop(rounds, {}, [&](Value round, const Values&) {
    Stretch stretch(k_, kLanes);
    IndexEmitter& indices = stretch.indices;
    // Each warp's chunks are adjacent, and the next warp's are another block's.
    const IndexExpr warp =
        stretch.thread / kWarpSize * plan.blocks + indices.Bind(b_.BlockId(), {0, plan.blocks - 1});
    const IndexExpr number = indices.Name(indices.Bind(round, {0, rounds - 1}) * at_once +
                                          warp * kWarpSize + stretch.thread % kWarpSize);
    b_.If(indices.Emit(InBounds({number}, {Product(chunks)})), [&] {
      Index place =
          Delinearize(indices.Bind(indices.Emit(number), {0, Product(chunks) - 1}), chunks);
      for (IndexExpr& digit : place) digit = indices.Name(digit);
      const IndexExpr column = place[2] * kLanes;
      const Value zero = b_.Splat(b_.Number(Type::kF32, 0), kLanes);
      const Values total = indices.For(trips, {zero}, [&](const IndexExpr& trip, Values sum) {
        for (int64_t i = 0; i < loads; ++i) {
          const IndexExpr split = trip * loads + i;
          const IndexExpr tile =
              Linearize({split, place[0], place[1] / plan.rows(), column / plan.columns},
                        plan.TileCounts(domain));
          const IndexExpr offset =
              (tile * plan.rows() + place[1] % plan.rows()) * plan.columns + column % plan.columns;
          sum[0] = b_.Add(
              sum[0], b_.LoadGlobal(indices.Address(partial_sums_, Type::kF32, offset), Type::kF32,
                                    kLanes, indices.Emit(InBounds({split}, {plan.splits})),
                                    CachePolicy::kCoherent));
        }
        return sum;
      });
      stretch.elements.ProvideResult(&domain.product(),
                                     b_.Convert(total[0], domain.product().type()));
      Output(stretch, place[0], place[1], column);
      stretch.elements.FlushStores();
    });
    return Values{};
  });
}

}  // namespace fusor

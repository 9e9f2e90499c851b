#include "compiler/backends/generated/plan/product_plan.h"

#include "absl/strings/str_cat.h"
#include "compiler/index/chunks.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

int StagedBytes(const ProductPlan& plan, const ProductDomain& domain) {
  return plan.splits > 1 ? 0 : plan.rows() * plan.columns * ByteWidth(domain.staged().type());
}

}  // namespace

int StepDepth(const ProductDomain& domain) { return kLineBytes / ByteWidth(domain.operand_type()); }

int EpilogueLanes(const ProductDomain& domain) {
  return kMaxChunkBytes / ByteWidth(domain.staged().type());
}

int StreamInPlace(const ProductDomain& domain, int side) {
  const Instructions& streams = domain.operand(side).streams;
  const auto found = std::ranges::find(streams, ByteWidth(domain.operand_type()),
                                       [](const Instruction* op) { return ByteWidth(op->type()); });
  return found != streams.end() ? static_cast<int>(found - streams.begin()) : -1;
}

Dims ProductPlan::TileCounts(const ProductDomain& domain) const {
  return {splits, domain.batch(), CeilDiv(domain.rows(), rows()),
          CeilDiv(domain.columns(), columns)};
}

int64_t ProductPlan::Tiles(const ProductDomain& domain) const {
  return Product(TileCounts(domain));
}

int64_t ProductPlan::Steps(const ProductDomain& domain) const {
  return CeilDiv(domain.depth(), int64_t{StepDepth(domain)} * splits);
}

bool ProductPlan::UsesTensorMap(const ProductDomain& domain, int side) const {
  const ProductDomain::Operand& operand = domain.operand(side);
  return by_warpgroup && operand.is_dense && operand.is_aligned && operand.input != nullptr;
}

int ProductPlan::TileBytes(const ProductDomain& domain, int side) const {
  return std::max(extent(side), domain.operand(side).depth_is_minor ? 0 : StepDepth(domain)) *
         kLineBytes;
}

int ProductPlan::StreamBytes(const ProductDomain& domain, int side) const {
  const Instructions& streams = domain.operand(side).streams;
  const int in_place = StreamInPlace(domain, side);
  int width = 0;
  for (int i = 0; i < std::ssize(streams); ++i)
    width += i == in_place ? 0 : ByteWidth(streams[i]->type());
  return extent(side) * StepDepth(domain) * width;
}

int ProductPlan::StageBytes(const ProductDomain& domain) const {
  // The swizzle repeats every 8 lines, and goes by the address.
  constexpr int kAlignment = 8 * kLineBytes;
  int bytes = 0;
  for (const int side : {0, 1}) bytes += TileBytes(domain, side) + StreamBytes(domain, side);
  return static_cast<int>(RoundUp(std::max(bytes, StagedBytes(*this, domain) / 2), kAlignment));
}

int ProductPlan::SharedBytes(const ProductDomain& domain) const {
  return stages * (StageBytes(domain) + static_cast<int>(sizeof(uint64_t)));
}

int ProductPlan::StagingRounds(const ProductDomain& domain) const {
  return StagedBytes(*this, domain) > StageBytes(domain) ? 2 : 1;
}

int ProductPlan::RowsOfPass(const ProductDomain& domain) const {
  return threads() * EpilogueLanes(domain) / columns;
}

int ProductPlan::Passes(const ProductDomain& domain) const {
  return rows() / StagingRounds(domain) / RowsOfPass(domain);
}

std::string ProductPlan::ToString() const {
  return absl::StrCat("product ", by_warpgroup ? "wgmma" : "mma", " tile=", rows(), "x", columns,
                      " threads=", threads(), " stages=", stages,
                      splits > 1 ? absl::StrCat(" splits=", splits) : "", " blocks=", blocks,
                      " resident=", blocks_per_multiprocessor, " unroll=", unrolled_passes);
}

}  // namespace fusor

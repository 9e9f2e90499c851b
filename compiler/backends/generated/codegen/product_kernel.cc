#include "compiler/backends/generated/codegen/product_kernel.h"

#include "runtime/device_description.h"

namespace fusor {

Value ProductKernel::StageOf(Value count) const {
  const Value stages = b.Integer(Type::kU32, plan.stages);
  return b.Bitcast(b.Binary(Opcode::kRemainder, b.Bitcast(count, Type::kU32), stages), Type::kS32);
}

Pointer ProductKernel::StageAt(Value stage) const {
  return b.Offset(shared, Type::kU8, b.Mul(stage, Int(plan.StageBytes(domain))));
}

Pointer ProductKernel::TileIn(Pointer stage, int side) const {
  return side == 0 ? stage : b.Offset(stage, Type::kU8, Int(plan.TileBytes(domain, 0)));
}

Stretch::Stretch(const ProductKernel& kernel, int lanes)
    : indices(kernel.b, lanes),
      elements(indices, kernel.view),
      thread(indices.Bind(kernel.b.ThreadId(), {0, kernel.plan.threads() - 1})),
      lane(VariablePool::Lane(lanes)),
      kernel_(kernel) {}

Stretch::Tile Stretch::Locate(const IndexExpr& number) {
  Index digits = Delinearize(number, kernel_.plan.TileCounts(kernel_.domain));
  for (IndexExpr& digit : digits) digit = indices.Name(digit);
  return {digits[0],
          digits[1],
          {digits[2], digits[3]},
          {digits[2] * kernel_.plan.rows(), digits[3] * kernel_.plan.columns}};
}

Stretch::Tile Stretch::Locate(Value number) {
  return Locate(indices.Bind(number, {0, kernel_.plan.Tiles(kernel_.domain) - 1}));
}

Pointer Stretch::Swizzled(Pointer base, const IndexExpr& line, const IndexExpr& byte, int pitch) {
  KernelBuilder& b = kernel_.b;
  // Several short lines share a row of the swizzle.
  const int sharers = std::max(kLineBytes / pitch, 1);
  const IndexExpr row = line / sharers;
  const IndexExpr offset = line % sharers * pitch + byte;
  const Value within =
      b.Binary(Opcode::kXor, indices.Emit(offset % kLineBytes), indices.Emit(row % 8 * 16));
  return indices.Address(b.Offset(base, Type::kU8, within), Type::kU8,
                         row * (int64_t{pitch} * sharers) + offset / kLineBytes * kLineBytes);
}

// Where the depth is not minor, each line holds a stretch of the rows or columns at one depth.
Pointer Stretch::InTile(Pointer tile, int side, const IndexExpr& along, const IndexExpr& depth) {
  const int width = ByteWidth(kernel_.domain.operand_type());
  const int length = StepDepth(kernel_.domain);
  if (kernel_.domain.operand(side).depth_is_minor)
    return Swizzled(tile, along, depth * width, kLineBytes);
  return Swizzled(tile, along / length * length + depth, along % length * width, kLineBytes);
}

IndexExpr Stretch::RowOfSums(int slab, int half) const {
  const IndexExpr warp = thread / kWarpSize;
  return (warp / 4 * kernel_.plan.slabs + slab) * kSlabRows + warp % 4 * 16 + int64_t{half} * 8 +
         thread % kWarpSize / 4;
}

}  // namespace fusor

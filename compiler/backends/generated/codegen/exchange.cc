#include "compiler/backends/generated/codegen/exchange.h"

#include <algorithm>

#include "compiler/backends/generated/codegen/combiner.h"
#include "runtime/device_description.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

Guard IsZero(const IndexExpr& non_negative) {
  Guard guard;
  guard.RequireNonNegative(non_negative * -1);
  return guard;
}

}  // namespace

// The team's increments add up to 2^31, which flips the counter's top bit and leaves the rest as
// they were. So it needs no reset between uses.
void WaitForTeam(IndexEmitter& indices, Pointer counter, const IndexExpr& thread,
                 const IndexExpr& member, int64_t blocks) {
  KernelBuilder& b = indices.builder();
  const Value remainder = b.Integer(Type::kU32, (int64_t{1} << 31) - (blocks - 1));
  const Value increment =
      b.Select(indices.Emit(IsZero(member)), remainder, b.Integer(Type::kU32, 1));
  b.BlockBarrier();
  b.If(indices.Emit(IsZero(thread)), [&] { b.GridBarrier(counter, increment); });
  b.BlockBarrier();
}

Exchange::Exchange(IndexEmitter& indices, const ReductionDomain& domain, const ReductionPlan& plan,
                   const ThreadPlace& place, BumpAllocator& shared, BumpAllocator& scratch,
                   Pointer barriers)
    : indices_(indices),
      b_(indices.builder()),
      domain_(domain),
      plan_(plan),
      place_(place),
      shared_(shared),
      scratch_(scratch),
      barriers_(barriers),
      columns_(plan.tile_groups(domain)),
      helpers_(std::clamp(plan.threads() / columns_, 1, kWarpSize)),
      column_(place.thread / helpers_ % columns_),
      helper_(place.thread % helpers_),
      leads_column_(IsZero(helper_)) {
  leads_column_.RequireBelow(place.thread, int64_t{columns_} * helpers_);
}

Values Exchange::MergeAll(const Accumulators& folds, Values state, const IndexExpr& tile) {
  if (domain_.minor_is_reduced()) state = folds.MergeLanes(state, plan_.lanes);
  state = MergeShuffled(folds, state, plan_.groups_adjacent ? plan_.group_threads : 1,
                        plan_.WarpSharers());
  if (plan_.BlockParts() == 1 && plan_.splits == 1) return state;

  state = MergeWarps(folds, state);
  if (plan_.scope == Scope::kCluster) state = MergeCluster(folds, state);
  if (plan_.scope == Scope::kGrid) state = MergeGrid(folds, state, tile);

  const std::vector<Pointer> totals = Publish(state, columns_, column_, leads_column_);
  b_.BlockBarrier();
  const int lanes = plan_.group_lanes(domain_);
  for (size_t i = 0; i < state.size(); ++i) {
    const Type type = state[i].type;
    state[i] =
        b_.LoadShared(indices_.Address(totals[i], type, place_.group_thread * lanes), type, lanes);
  }
  return state;
}

// A butterfly over `count` threads that are `nearest` apart.
Values Exchange::MergeShuffled(const Accumulators& folds, Values state, int nearest, int count) {
  for (int distance = nearest; distance < nearest * count; distance *= 2) {
    Values other;
    for (const Value& value : state) other.push_back(b_.ShuffleXor(value, distance));
    if (!folds.commute()) {
      // Both threads put the lower one's state first, so that they agree on the result.
      const Condition is_lower = indices_.Emit(IsZero(place_.thread / distance % 2));
      const Values first = SelectAll(b_, is_lower, state, other);
      other = SelectAll(b_, is_lower, other, state);
      state = first;
    }
    state = folds.Merge(state, other);
  }
  return state;
}

Values Exchange::MergeParts(const Accumulators& folds, int parts, LoadPart load) {
  const int helpers = static_cast<int>(std::min<int64_t>(helpers_, PowerOfTwoAtLeast(parts)));
  const Values empty = folds.Empty(1);
  // All the loads come first, so that they are in flight together.
  std::vector<Values> loaded;
  for (int first = 0; first < parts; first += helpers) {
    const IndexExpr part = helper_ % helpers + first;
    Values values;
    for (size_t i = 0; i < empty.size(); ++i) values.push_back(load(i, part % parts));
    Guard exists;
    exists.RequireBelow(part, parts);
    loaded.push_back(SelectAll(b_, indices_.Emit(exists), values, empty));
  }
  Values state = loaded[0];
  for (size_t i = 1; i < loaded.size(); ++i) state = folds.Merge(state, loaded[i]);
  return MergeShuffled(folds, state, 1, helpers);
}

Values Exchange::MergeWarps(const Accumulators& folds, const Values& state) {
  const int lanes = plan_.group_lanes(domain_);
  Values whole;
  for (const Value& value : state) whole.push_back(b_.Splat(value, lanes));
  const IndexExpr warp_part = place_.position_thread / plan_.WarpSharers();
  const std::vector<Pointer> arrays = Publish(whole, int64_t{plan_.BlockParts()} * columns_,
                                              warp_part * columns_ + place_.group_thread * lanes,
                                              IsZero(place_.position_thread % plan_.WarpSharers()));
  b_.BlockBarrier();
  return MergeParts(folds, plan_.BlockParts(), [&](size_t i, const IndexExpr& part) {
    return b_.LoadShared(indices_.Address(arrays[i], state[i].type, part * columns_ + column_),
                         state[i].type, 1);
  });
}

Values Exchange::MergeCluster(const Accumulators& folds, const Values& state) {
  const std::vector<Pointer> arrays = Publish(state, columns_, column_, leads_column_);
  b_.ClusterArrive();
  b_.ClusterWait();
  return MergeParts(folds, plan_.splits, [&](size_t i, const IndexExpr& part) {
    const Pointer local = indices_.Address(arrays[i], state[i].type, column_);
    return b_.LoadShared(b_.ClusterShared(local, indices_.Emit(part)), state[i].type, 1);
  });
}

Values Exchange::MergeGrid(const Accumulators& folds, const Values& state, const IndexExpr& tile) {
  const IndexExpr row = (tile * columns_ + column_) * plan_.splits;
  std::vector<Pointer> arrays;
  for (const Value& value : state) {
    arrays.push_back(scratch_.Allocate(b_, value.type, row.range().max + plan_.splits));
    const Pointer address = indices_.Address(arrays.back(), value.type, row + place_.split);
    b_.StoreGlobal(address, value, indices_.Emit(leads_column_), CachePolicy::kNormal);
  }

  WaitForTeam(indices_, indices_.Address(barriers_, Type::kU8, place_.team * kBarrierStride),
              place_.thread, place_.split, plan_.splits);
  return MergeParts(folds, plan_.splits, [&](size_t i, const IndexExpr& part) {
    return b_.LoadGlobal(indices_.Address(arrays[i], state[i].type, row + part), state[i].type, 1,
                         std::nullopt, CachePolicy::kCoherent);
  });
}

std::vector<Pointer> Exchange::Publish(const Values& state, int64_t count, const IndexExpr& offset,
                                       const Guard& guard) {
  std::vector<Pointer> arrays;
  std::vector<Pointer> addresses;
  for (const Value& value : state) {
    arrays.push_back(shared_.Allocate(b_, value.type, count));
    addresses.push_back(indices_.Address(arrays.back(), value.type, offset));
  }
  b_.If(indices_.Emit(guard), [&] {
    for (size_t i = 0; i < state.size(); ++i) b_.StoreShared(addresses[i], state[i]);
  });
  return arrays;
}

}  // namespace fusor

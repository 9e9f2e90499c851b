#include "compiler/backends/generated/codegen/sort_emitter.h"

#include "compiler/backends/generated/codegen/bump_allocator.h"
#include "compiler/backends/generated/codegen/combiner.h"
#include "compiler/backends/generated/codegen/elemental_emitter.h"
#include "compiler/backends/generated/codegen/elementwise.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

constexpr int kBits = SortPass::kRegisterBits;
constexpr int kHeld = 1 << kBits;

// A thread's elements, each with a value from every array.
using Held = std::array<Values, kHeld>;

class SortEmitter {
 public:
  SortEmitter(const FusionView& view, const SortPlan& plan, KernelBuilder& builder)
      : view_(view),
        op_(*view.outputs[0]),
        pass_(op_.get<SortPass>()),
        count_(op_.operand(0)->shape.count()),
        threads_(plan.threads),
        blocks_(
            CeilDiv(RoundUp(count_, int64_t{kHeld} << pass_.low_bit), int64_t{kHeld} * threads_)),
        position_type_(blocks_ * threads_ * kHeld <= INT32_MAX ? Type::kS32 : Type::kS64),
        b_(builder),
        indices_(builder, 1),
        elements_(indices_, view),
        thread_(indices_.Bind(builder.ThreadId(), {0, threads_ - 1})),
        block_(indices_.Bind(builder.BlockId(), {0, blocks_ - 1})) {}

  int64_t blocks() const { return blocks_; }

  void SortInRegisters() {
    const int64_t step = int64_t{1} << pass_.low_bit;
    const IndexExpr number = block_ * threads_ + thread_;
    const IndexExpr first = number / step * step * kHeld + number % step;
    Held held;
    for (int i = 0; i < kHeld; ++i) held[i] = Load(first + i * step);
    for (int level = pass_.first_level; level <= pass_.last_level; ++level) {
      Merge(held, Position(first), Number(level), Number(pass_.low_bit));
    }
    for (int i = 0; i < kHeld; ++i) Store(first + i * step, held[i]);
  }

  // Returns the shared memory that it takes.
  int64_t SortInSharedMemory() {
    BumpAllocator shared(b_.SharedMemory());
    for (const Instruction* array : op_.operands)
      tiles_.push_back(shared.Allocate(b_, array->type(), int64_t{kHeld + 1} * threads_));
    const IndexExpr origin = block_ * threads_ * kHeld;
    for (int64_t i = 0; i < kHeld; ++i)
      StoreTile(Slot(Position(thread_ + i * threads_)), Load(origin + thread_ + i * threads_));
    b_.BlockBarrier();

    // A round does up to three bits of one level. Looping over them keeps the code short.
    const auto highest = [&](int level) {
      return (std::min(level, pass_.bits) - 1) / kBits * kBits;
    };
    int rounds = 0;
    for (int level = pass_.first_level; level <= pass_.last_level; ++level)
      rounds += highest(level) / kBits + 1;
    const Value start = Position(origin);
    const Value thread = Position(thread_);
    b_.Loop(rounds, {Number(pass_.first_level), Number(highest(pass_.first_level))},
            [&](Value, const Values& state) {
              const Value level = state[0];
              const Value low_bit = state[1];
              Round(start, thread, level, low_bit);
              const Value top = b_.Binary(kMinimum, level, Number(pass_.bits - 1));
              const Values next_level = {b_.Add(level, Number(1)),
                                         b_.Sub(top, b_.Binary(kRemainder, top, Number(kBits)))};
              return SelectAll(b_, b_.Compare(Direction::kEq, low_bit, Number(0)), next_level,
                               {level, b_.Sub(low_bit, Number(kBits))});
            });

    for (int64_t i = 0; i < kHeld; ++i)
      Store(origin + thread_ + i * threads_, LoadTile(Slot(Position(thread_ + i * threads_))));
    return shared.bytes();
  }

 private:
  Value Number(int64_t value) { return b_.Integer(position_type_, value); }
  Value Position(const IndexExpr& expr) { return b_.Convert(indices_.Emit(expr), position_type_); }
  // A gap after every 8 elements keeps threads that are 8 apart out of one another's banks.
  Value Slot(Value position) {
    return b_.Add(position, b_.Binary(kShiftRightLogical, position, Number(kBits)));
  }

  Values Load(const IndexExpr& position) {
    Values element;
    for (const Instruction* array : op_.operands)
      element.push_back(elements_.Evaluate(array, {position}));
    return element;
  }

  void Store(const IndexExpr& position, const Values& element) {
    int argument = static_cast<int>(view_.inputs.size());
    for (const Value& value : element) {
      const Pointer address = indices_.Address(b_.Argument(argument++), value.type, position);
      b_.StoreGlobal(address, value, indices_.Emit(InBounds({position}, {count_})),
                     CachePolicy::kNormal);
    }
  }

  Values LoadTile(Value slot) {
    Values element;
    for (size_t i = 0; i < tiles_.size(); ++i) {
      const Type type = op_.operand(i)->type();
      element.push_back(b_.LoadShared(b_.Offset(tiles_[i], type, slot), type, 1));
    }
    return element;
  }

  void StoreTile(Value slot, const Values& element) {
    for (size_t i = 0; i < tiles_.size(); ++i)
      b_.StoreShared(b_.Offset(tiles_[i], element[i].type, slot), element[i]);
  }

  void Round(Value origin, Value thread, Value level, Value low_bit) {
    const Value step = b_.Binary(kShiftLeft, Number(1), low_bit);
    const Value below = b_.And(thread, b_.Sub(step, Number(1)));
    const Value first = b_.Add(b_.Mul(b_.Sub(thread, below), Number(kHeld)), below);
    Values slots = {Slot(first)};
    while (slots.size() < kHeld) slots.push_back(b_.Add(slots.back(), Slot(step)));
    Held held;
    for (int i = 0; i < kHeld; ++i) held[i] = LoadTile(slots[i]);
    Merge(held, b_.Add(origin, first), level, low_bit);
    for (int i = 0; i < kHeld; ++i) StoreTile(slots[i], held[i]);
    b_.BlockBarrier();
  }

  // Does what `level` has for three bits. Element i lies at `first + (i << low_bit)`.
  void Merge(Held& held, Value first, Value level, Value low_bit) {
    // Every other run descends, so that two make a bitonic one. A whole row never does.
    const Value run_bit =
        b_.And(b_.Binary(kShiftLeft, Number(1), level), Number((int64_t{1} << pass_.row_bits) - 1));
    const auto shifted = [&](Value x) { return b_.Binary(kShiftRightLogical, x, low_bit); };
    Values descends;
    for (int i = 0; i < kHeld; ++i) {
      const Value position = b_.Or(shifted(first), Number(i));
      descends.push_back(b_.Compare(Direction::kNe, b_.And(position, shifted(run_bit)), Number(0)));
    }
    for (int bit = kBits; bit-- > 0;) {
      const Value is_in_level = b_.Compare(Direction::kLt, b_.Add(low_bit, Number(bit)), level);
      for (int i = 0; i < kHeld; ++i) {
        if ((i >> bit & 1) == 0) Order(held[i], held[i | 1 << bit], descends[i], is_in_level);
      }
    }
  }

  void Order(Values& left, Values& right, Value descends, Value is_enabled) {
    Values pairs;
    for (size_t i = 0; i < left.size(); ++i) pairs.insert(pairs.end(), {right[i], left[i]});
    const Value swaps = b_.And(
        b_.Binary(kXor, EmitScalarCall(b_, *op_.callees[0], pairs)[0], descends), is_enabled);
    const Values lesser = SelectAll(b_, swaps, right, left);
    right = SelectAll(b_, swaps, left, right);
    left = lesser;
  }

  const FusionView& view_;
  const Instruction& op_;
  const SortPass& pass_;
  int64_t count_;
  int threads_;
  int64_t blocks_;
  Type position_type_;
  KernelBuilder& b_;
  IndexEmitter indices_;
  ElementalEmitter elements_;
  IndexExpr thread_;
  IndexExpr block_;
  std::vector<Pointer> tiles_;
};

}  // namespace

absl::StatusOr<EmittedKernel> EmitKernel(std::string_view name, const FusionView& view,
                                         const SortPlan& plan) {
  EmittedKernel kernel{
      std::make_unique<KernelBuilder>(name, view.inputs.size() + view.outputs[0]->operands.size())};
  SortEmitter emitter(view, plan, *kernel.builder);
  kernel.launch.set_blocks(emitter.blocks());
  kernel.launch.set_threads(plan.threads);
  kernel.launch.set_synchronizes(plan.uses_shared_memory);
  if (plan.uses_shared_memory) {
    kernel.launch.set_shared_bytes(static_cast<int>(emitter.SortInSharedMemory()));
  } else {
    emitter.SortInRegisters();
  }
  return kernel;
}

}  // namespace fusor

#include "compiler/passes/expand/random_bits_expander.h"

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

class Generator {
 public:
  Generator(Builder& builder, const Instruction& op)
      : b_(builder),
        bits_(op.shape.elements()[1]),
        is_wide_(ByteWidth(bits_.type()) == 8),
        state_words_(op.operand(0)->shape.count()) {
    // Without a third word, the key is the counter's high half too.
    for (int64_t i = 0; i < 3; ++i) {
      const int64_t word = i % state_words_;
      state_.push_back(b_.Reshape(b_.SliceAlong(op.operand(0), 0, {word, word + 1}), {}));
    }
  }

  // A counter gives two neighbours along the first even dimension, or else along the longest.
  Instruction* ThreeFry() {
    const Dims dims = is_wide_ || bits_.rank() == 0 ? Dims{bits_.count()} : bits_.dims();
    auto split = absl::c_find_if(dims, [](int64_t dim) { return dim % 2 == 0; });
    if (split == dims.end()) split = absl::c_max_element(dims);
    const Dims view = {Product(Dims(dims.begin(), split)), *split,
                       Product(Dims(split + 1, dims.end()))};
    return Generate(view, 2, &Generator::ThreeFryWords);
  }

  Instruction* Philox() { return Generate({1, bits_.count(), 1}, 4, &Generator::PhiloxWords); }

 private:
  Instruction* Low(Instruction* x) { return b_.Convert(x, Type::kU32); }
  Instruction* High(Instruction* x) { return Low(b_.Binary(kShiftRightLogical, x, 32)); }
  Instruction* Xor(Instruction* x, Instruction* y) { return b_.Binary(kXor, x, y); }

  // The key, and the halves of the counter after adding `steps` to it.
  Arrays Advance(Instruction* steps) {
    Arrays state;
    for (Instruction* word : state_) state.push_back(b_.Broadcast(word, steps->dims(), {}));
    state[1] = b_.Add(state[1], steps);
    state[2] =
        b_.Add(state[2], b_.Convert(b_.Compare(Direction::kLt, state[1], steps), Type::kU64));
    return state;
  }

  // The elements that one counter gives are neighbours along the middle dimension of `view`.
  Instruction* Generate(const Dims& view, int64_t word_count,
                        Arrays (Generator::*mix)(const Arrays&)) {
    const int64_t each = is_wide_ ? word_count / 2 : word_count;
    const int64_t groups = CeilDiv(view[1], each);
    const int64_t counters = view[0] * groups * view[2];
    const Arrays words = (this->*mix)(Advance(b_.Iota({Type::kU64, {counters}}, 0)));
    Arrays elements;
    for (int64_t i = 0; i < each; ++i) {
      Instruction* element =
          is_wide_ ? b_.Binary(kOr, b_.Convert(words[2 * i], Type::kU64),
                               b_.Binary(kShiftLeft, b_.Convert(words[2 * i + 1], Type::kU64), 32))
                   : words[i];
      elements.push_back(
          b_.Reshape(b_.Convert(element, bits_.type()), {view[0] * groups, 1, view[2]}));
    }
    Instruction* bits = b_.Reshape(b_.Concatenate(elements, 1), {view[0], groups * each, view[2]});
    bits = b_.Reshape(b_.SliceAlong(bits, 1, {0, view[1]}), bits_.dims());

    Arrays next = Advance(b_.Splat({Type::kU64, {1}}, Scalar::Integer(counters)));
    next.resize(state_words_);
    return b_.Tuple({b_.Concatenate(next, 0), bits});
  }

  Arrays ThreeFryWords(const Arrays& state) {
    constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
    Arrays keys = {Low(state[0]), High(state[0])};
    keys.push_back(b_.Binary(kXor, Xor(keys[0], keys[1]), 0x1BD11BDA));
    Instruction* x = b_.Add(Low(state[1]), keys[0]);
    Instruction* y = b_.Add(High(state[1]), keys[1]);
    for (int injection = 1; injection <= 5; ++injection) {
      for (int round = 4 * injection - 4; round < 4 * injection; ++round) {
        const int rotation = kRotations[round % 8];
        x = b_.Add(x, y);
        Instruction* raised = b_.Binary(kShiftLeft, y, rotation);
        y = Xor(x, b_.Binary(kOr, raised, b_.Binary(kShiftRightLogical, y, 32 - rotation)));
      }
      x = b_.Add(x, keys[injection % 3]);
      y = b_.Add(y, b_.Binary(kAdd, keys[(injection + 1) % 3], injection));
    }
    return {x, y};
  }

  Arrays PhiloxWords(const Arrays& state) {
    Arrays keys = {Low(state[0]), High(state[0])};
    Arrays x = {Low(state[1]), High(state[1]), Low(state[2]), High(state[2])};
    for (int round = 0; round < 10; ++round) {
      Instruction* first = b_.Binary(kMultiply, b_.Convert(x[0], Type::kU64), 0xD2511F53);
      Instruction* second = b_.Binary(kMultiply, b_.Convert(x[2], Type::kU64), 0xCD9E8D57);
      x = {Xor(Xor(High(second), x[1]), keys[0]), Low(second), Xor(Xor(High(first), x[3]), keys[1]),
           Low(first)};
      keys = {b_.Binary(kAdd, keys[0], 0x9E3779B9), b_.Binary(kAdd, keys[1], 0xBB67AE85)};
    }
    return x;
  }

  Builder& b_;
  Shape bits_;
  bool is_wide_;
  int64_t state_words_;
  Arrays state_;
};

}  // namespace

absl::StatusOr<bool> ExpandRandomBits(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    if (!op.Is(kRngBitGenerator)) return nullptr;
    Generator generator(b, op);
    return op.get<RandomAlgorithm>() == RandomAlgorithm::kThreeFry ? generator.ThreeFry()
                                                                   : generator.Philox();
  });
}

}  // namespace fusor

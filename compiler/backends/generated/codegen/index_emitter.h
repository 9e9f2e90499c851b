#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/backends/generated/codegen/kernel_builder.h"
#include "compiler/index/index.h"

namespace fusor {

// Computes index expressions, each in 32 bits when its range allows.
//
// Everything that depends only on indices is emitted once, in the outermost loop that defines its
// variables. So it dominates every later use, one flat table serves as the cache, and nothing that
// is invariant stays in a loop.
class IndexEmitter {
 public:
  IndexEmitter(KernelBuilder& builder, int lanes) : b_(builder), lanes_(lanes) {}

  KernelBuilder& builder() const { return b_; }
  int lanes() const { return lanes_; }

  // A variable that stands for a value of the current loop.
  IndexExpr Bind(Value value, Range range);
  // A variable that stands for `expr`, so that what is built on it stays simple.
  IndexExpr Name(const IndexExpr& expr) { return Bind(Emit(expr), expr.range()); }

  Value Emit(const IndexExpr& expr);
  Condition Emit(const Guard& guard);
  Pointer Address(Pointer base, Type type, const IndexExpr& offset);

  Values For(int64_t count, const Values& state,
             absl::FunctionRef<Values(const IndexExpr&, Values)> body);

  // Returns `cache[key]`, first calling `emit` in the outermost loop that `exprs` allow.
  template <typename Cache, typename Emit>
  typename Cache::mapped_type Cached(Cache& cache, const typename Cache::key_type& key,
                                     absl::Span<const IndexExpr> exprs, Emit emit) {
    if (const auto found = cache.find(key); found != cache.end()) return found->second;
    typename Cache::mapped_type value{};
    b_.AtDepth(DepthOf(exprs), [&] { value = emit(); });
    return cache[key] = value;
  }

 private:
  struct Variable {
    Value value;
    int depth;
  };

  int DepthOf(absl::Span<const IndexExpr> exprs) const;
  Value EmitSum(const IndexExpr& expr);
  Value EmitAtom(const IndexExpr::Atom& atom);

  KernelBuilder& b_;
  int lanes_;
  VariablePool pool_;
  absl::flat_hash_map<int, Variable> variables_;
  absl::flat_hash_map<IndexExpr, Value> values_;
};

}  // namespace fusor

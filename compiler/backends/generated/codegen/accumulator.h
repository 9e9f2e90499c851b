#pragma once

#include <array>
#include <memory>

#include "compiler/backends/generated/codegen/elemental_emitter.h"
#include "compiler/backends/generated/plan/reduction_plan.h"

namespace fusor {

// The running state of one fold. Its values have the types that StateTypes gives.
class Accumulator {
 public:
  // `samples` index the fold's operand at two positions of the thread's group, if any are at hand.
  static std::unique_ptr<Accumulator> For(const Fold& fold, ElementalEmitter& elements,
                                          const std::vector<Index>& samples);
  virtual ~Accumulator() = default;

  // The state before any element.
  virtual Values Empty(int lanes) = 0;
  virtual Values Add(const Values& state, const Values& elements) = 0;
  virtual Values Merge(const Values& a, const Values& b) = 0;
  // Whether Merge gives the same bits for both orders of its arguments.
  virtual bool commutes() const = 0;
  // One value for each component.
  virtual Values Finish(const Values& state) = 0;
};

// Several folds that run side by side, with their states joined into one list.
class Accumulators {
 public:
  // Some elements of an array that is folded.
  using Places = absl::FunctionRef<std::vector<Index>(const Instruction& array)>;

  Accumulators(
      const std::vector<Fold>& folds, ElementalEmitter& elements,
      Places samples = [](const Instruction&) { return std::vector<Index>(); });

  Values Empty(int lanes) const;
  Values Add(const Values& state, Places places) const;
  Values Merge(const Values& a, const Values& b) const;
  // The total of a state's lanes.
  Values MergeLanes(Values state, int lanes) const;
  bool commute() const;
  // Hands the results to the elemental emitter.
  void Finish(const Values& state) const;

 private:
  // Joins what `part(fold's number, slicer)` returns for each fold.
  template <typename Part>
  Values Join(Part part) const;

  const std::vector<Fold>& folds_;
  ElementalEmitter& elements_;
  std::vector<std::unique_ptr<Accumulator>> accumulators_;
};

}  // namespace fusor

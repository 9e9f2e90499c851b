#pragma once

#include <string>

#include "absl/container/node_hash_map.h"
#include "compiler/backends/fusion_view.h"
#include "compiler/options.h"

namespace fusor {

// The estimate of the best offer for a view as one step. Infinite if every backend refuses it.
double PriceOf(const FusionView& view, const CompileOptions& options);

// Planning is most of fusion's work, and a model repeats its layers.
class PriceList {
 public:
  // `price` is asked only if no view like this one has been.
  double Find(const FusionView& view, absl::FunctionRef<double()> price);
  // Prices these side by side, for `Find` to come upon.
  void Prepare(absl::Span<const FusionView* const> views, const CompileOptions& options);

 private:
  absl::node_hash_map<std::string, double> prices_;
};

// The reason to give for a merge, or against one.
std::string DescribePrices(double together, double apart);

}  // namespace fusor

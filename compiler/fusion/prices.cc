#include "compiler/fusion/prices.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "compiler/backends/backends.h"
#include "ir/text/printer.h"
#include "support/parallel.h"

namespace fusor {
namespace {

std::string KeyOf(const FusionView& view) {
  return ToCanonicalString(view.inputs, view.body, view.outputs);
}

}  // namespace

double PriceOf(const FusionView& view, const CompileOptions& options) {
  const absl::StatusOr<std::vector<Candidate>> offers = CollectOffers(view, options);
  if (!offers.ok()) return INFINITY;
  const auto best = std::ranges::find(*offers, false, &Candidate::is_fallback);
  return best != offers->end() ? best->estimated_us : INFINITY;
}

void PriceList::Prepare(absl::Span<const FusionView* const> views, const CompileOptions& options) {
  std::vector<std::pair<const FusionView*, double*>> unpriced;
  for (const FusionView* view : views) {
    const auto [entry, is_new] = prices_.try_emplace(KeyOf(*view));
    if (is_new) unpriced.emplace_back(view, &entry->second);
  }
  ParallelFor(std::ssize(unpriced), [&](int64_t i) {
    if (options.CheckCancelled().ok()) *unpriced[i].second = PriceOf(*unpriced[i].first, options);
  });
}

double PriceList::Find(const FusionView& view, absl::FunctionRef<double()> price) {
  const auto [known, is_new] = prices_.try_emplace(KeyOf(view));
  if (is_new) known->second = price();
  return known->second;
}

std::string DescribePrices(double together, double apart) {
  return absl::StrFormat("estimated %.1f us together, %.1f apart", together, apart);
}

}  // namespace fusor

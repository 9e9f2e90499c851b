#include "compiler/fusion/prices.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "compiler/backends/backends.h"
#include "ir/text/printer.h"

namespace fusor {

double PriceOf(const FusionView& view, const CompileOptions& options) {
  const absl::StatusOr<std::vector<Candidate>> offers = CollectOffers(view, options);
  if (!offers.ok()) return INFINITY;
  const auto best = std::ranges::find(*offers, false, &Candidate::is_fallback);
  return best != offers->end() ? best->estimated_us : INFINITY;
}

double PriceList::Find(const FusionView& view, absl::FunctionRef<double()> price) {
  const auto [known, is_new] =
      prices_.try_emplace(ToCanonicalString(view.inputs, view.body, view.outputs));
  if (is_new) known->second = price();
  return known->second;
}

std::string DescribePrices(double together, double apart) {
  return absl::StrFormat("estimated %.1f us together, %.1f apart", together, apart);
}

}  // namespace fusor

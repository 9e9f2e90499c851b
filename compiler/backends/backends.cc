#include "compiler/backends/backends.h"

#include <cmath>

#include "compiler/backends/cublas/cublas_backend.h"
#include "compiler/backends/cudnn/cudnn_backend.h"
#include "compiler/backends/cufft/cufft_backend.h"
#include "compiler/backends/cusolver/cusolver_backend.h"
#include "compiler/backends/generated/generated_backend.h"

namespace fusor {

absl::Span<const Backend* const> Backends() {
  static const std::array kBackends = {&GeneratedBackend(), &CublasBackend(), &CudnnBackend(),
                                       &CufftBackend(), &CusolverBackend()};
  return kBackends;
}

absl::StatusOr<std::vector<Candidate>> CollectOffers(const FusionView& view,
                                                     const CompileOptions& options) {
  std::vector<Candidate> all;
  absl::Status refusal;
  for (const Backend* backend : Backends()) {
    absl::StatusOr<std::vector<Candidate>> offers = backend->Offer(view, options);
    refusal.Update(offers.status());
    if (offers.ok()) std::ranges::move(*offers, std::back_inserter(all));
  }
  if (all.empty()) return refusal;
  std::ranges::stable_sort(all, {}, [](const Candidate& offer) {
    return offer.is_fallback ? INFINITY : offer.estimated_us;
  });
  return all;
}

}  // namespace fusor

#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// Up to `count` promising candidates, chosen to differ: the estimates' errors go with the kind of
// plan, so near twins of the best one teach the autotuner little.
std::vector<Candidate> Shortlist(const std::vector<Candidate>& ranked, int count);

}  // namespace fusor

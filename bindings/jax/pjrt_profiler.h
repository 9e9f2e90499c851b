// Shows Fusor's steps in JAX's profiler.

#pragma once

#include "bindings/jax/pjrt_objects.h"

namespace fusor::pjrt {

PJRT_Extension_Base* ProfilerExtension();

// On the default stream. While a trace is being taken, it times each step and waits.
fusor_error* ExecuteUnderProfiler(fusor_executable* executable, void* const* arguments,
                                  void* const* results, void* scratch);

}  // namespace fusor::pjrt

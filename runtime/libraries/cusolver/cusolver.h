// cuSOLVER and cuBLAS, loaded at run time.

#pragma once

#include <cusolverDn.h>

#include <memory>

#include "runtime/libraries/cusolver/config.pb.h"
#include "runtime/libraries/library.h"
#include "support/dynamic_library.h"

namespace fusor {

#define FUSOR_CUSOLVER_FUNCTIONS(X)    \
  X(cusolverDnCreate)                  \
  X(cusolverDnCreateGesvdjInfo)        \
  X(cusolverDnCreateParams)            \
  X(cusolverDnCreateSyevjInfo)         \
  X(cusolverDnDestroy)                 \
  X(cusolverDnDestroyGesvdjInfo)       \
  X(cusolverDnDestroyParams)           \
  X(cusolverDnDestroySyevjInfo)        \
  X(cusolverDnSetStream)               \
  X(cusolverDnXgeqrf)                  \
  X(cusolverDnXgeqrf_bufferSize)       \
  X(cusolverDnXgesvd)                  \
  X(cusolverDnXgesvd_bufferSize)       \
  X(cusolverDnXpotrf)                  \
  X(cusolverDnXpotrf_bufferSize)       \
  X(cusolverDnXsyevBatched)            \
  X(cusolverDnXsyevBatched_bufferSize) \
  X(cusolverDnXsyevd)                  \
  X(cusolverDnXsyevd_bufferSize)       \
  X(cusolverGetVersion)

#define FUSOR_BLAS_FUNCTIONS(X) X(cublasCreate) X(cublasDestroy) X(cublasSetStream)

// These come in a version for each type. They differ only in what their pointers point to, so the
// one for f32 declares all. Each row has that one, and how the real and the complex names end.
#define FUSOR_TYPED_SOLVERS(X)                                                                   \
  X(cusolverDnSgesvdj, "gesvdj", "gesvdj")                                                       \
  X(cusolverDnSgesvdj_bufferSize, "gesvdj_bufferSize", "gesvdj_bufferSize")                      \
  X(cusolverDnSgesvdjBatched, "gesvdjBatched", "gesvdjBatched")                                  \
  X(cusolverDnSgesvdjBatched_bufferSize, "gesvdjBatched_bufferSize", "gesvdjBatched_bufferSize") \
  X(cusolverDnSgetrf, "getrf", "getrf")                                                          \
  X(cusolverDnSgetrf_bufferSize, "getrf_bufferSize", "getrf_bufferSize")                         \
  X(cusolverDnSorgqr, "orgqr", "ungqr")                                                          \
  X(cusolverDnSorgqr_bufferSize, "orgqr_bufferSize", "ungqr_bufferSize")                         \
  X(cusolverDnSpotrfBatched, "potrfBatched", "potrfBatched")                                     \
  X(cusolverDnSsyevjBatched, "syevjBatched", "heevjBatched")                                     \
  X(cusolverDnSsyevjBatched_bufferSize, "syevjBatched_bufferSize", "heevjBatched_bufferSize")

#define FUSOR_TYPED_BLAS(X)                              \
  X(cublasSgetrfBatched, "getrfBatched", "getrfBatched") \
  X(cublasStrsm, "trsm_v2", "trsm_v2")                   \
  X(cublasStrsmBatched, "trsmBatched", "trsmBatched")

struct CusolverApi {
  // With the versions for this type.
  static absl::StatusOr<CusolverApi> Load(proto::PrimitiveType type);

#define FUSOR_DECLARE_TYPED(name, real, complex) FUSOR_DECLARE_FUNCTION(name)
  FUSOR_CUSOLVER_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
  FUSOR_BLAS_FUNCTIONS(FUSOR_DECLARE_FUNCTION)
  FUSOR_TYPED_SOLVERS(FUSOR_DECLARE_TYPED)
  FUSOR_TYPED_BLAS(FUSOR_DECLARE_TYPED)
#undef FUSOR_DECLARE_TYPED
};

struct CusolverHandles {
  std::shared_ptr<cusolverDnContext> solver;
  std::shared_ptr<cusolverDnParams> options;
  std::shared_ptr<gesvdjInfo> rotations;
  std::shared_ptr<syevjInfo> symmetric_rotations;
  std::shared_ptr<cublasContext> blas;
};

absl::Status ToStatus(cusolverStatus_t result, std::string_view call);
absl::Status ToStatus(cublasStatus_t result, std::string_view call);

}  // namespace fusor

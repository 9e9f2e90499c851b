#include "runtime/libraries/cusolver/routines.h"

#include <complex>
#include <numeric>

#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Call = proto::CusolverCall;
using Buffers = absl::Span<void* const>;

#define SOLVER_CALL(function, ...) \
  ToStatus(api_.function(handles_.solver.get(), __VA_ARGS__), #function)
#define BLAS_CALL(function, ...) \
  ToStatus(api_.function(handles_.blas.get(), __VA_ARGS__), #function)

// LAPACK works in place, so a routine first copies its input to where a result will be, unless it
// is there. The scratch holds two tables of pointers, a spare copy of the input for the SVD, and
// the workspace.
class Routine {
 public:
  Routine(const CusolverApi& api, CusolverHandles handles, Call call)
      : api_(api),
        handles_(std::move(handles)),
        call_(std::move(call)),
        m_(call_.rows()),
        n_(call_.columns()) {
    const bool is_complex = call_.type() == proto::C64 || call_.type() == proto::C128;
    const bool is_double = call_.type() == proto::F64 || call_.type() == proto::C128;
    real_type_ = is_double ? CUDA_R_64F : CUDA_R_32F;
    type_ = !is_complex ? real_type_ : is_double ? CUDA_C_64F : CUDA_C_32F;
    real_bytes_ = is_double ? 8 : 4;
    element_bytes_ = real_bytes_ * (is_complex ? 2 : 1);
  }

  // Returns its bytes of scratch.
  absl::StatusOr<int64_t> Prepare() {
    int elements = 0;
    size_t host_bytes = 0;
    RETURN_IF_ERROR(AskForWorkspace(elements, host_bytes));
    work_bytes_ += static_cast<size_t>(elements * element_bytes_);
    host_work_.resize(host_bytes);
    return WorkOffset() + static_cast<int64_t>(work_bytes_);
  }

  absl::Status Enqueue(Stream& stream, Buffers buffers, void* scratch) {
    auto* handle = static_cast<cudaStream_t>(stream.native_handle());
    RETURN_IF_ERROR(SOLVER_CALL(cusolverDnSetStream, handle));
    RETURN_IF_ERROR(BLAS_CALL(cublasSetStream, handle));
    stream_ = &stream;
    scratch_ = static_cast<char*>(scratch);
    failures_ = static_cast<int*>(buffers.back());
    const Call::Routine routine = call_.routine();
    const size_t source = routine == Call::TRIANGULAR_SOLVE ? 1 : 0;
    const bool has_two_inputs =
        routine == Call::TRIANGULAR_SOLVE || routine == Call::HOUSEHOLDER_PRODUCT;
    void* a = is_svd() ? scratch_ + SpareOffset()
                       : buffers[has_two_inputs || routine == Call::EIGH ? 2 : 1];
    if (a != buffers[source]) RETURN_IF_ERROR(stream.Copy(a, buffers[source], MatricesBytes()));
    if (routine == Call::CHOLESKY) return Cholesky(a);
    if (routine == Call::TRIANGULAR_SOLVE) return Solve(buffers[0], a);
    if (routine == Call::LU) return Lu(a, static_cast<int*>(buffers[2]), buffers[3]);
    if (routine == Call::QR) return Qr(a, buffers[2]);
    if (routine == Call::HOUSEHOLDER_PRODUCT) return MultiplyOut(a, buffers[1]);
    if (routine == Call::EIGH) return Eigh(a, buffers[1]);
    return call_.vector_columns() > 0 ? Svd(a, buffers[1], buffers[2], buffers[3])
                                      : Svd(a, buffers[1], nullptr, nullptr);
  }

 private:
  bool is_svd() const {
    return call_.routine() == Call::SVD || call_.routine() == Call::SVD_BY_ROTATIONS;
  }
  bool rotates_in_batches() const {
    return call_.batch() > 1 && m_ <= 32 && (!is_svd() || call_.vector_columns() == m_);
  }
  int diagonal() const { return std::min(m_, n_); }
  cublasFillMode_t triangle() const {
    return call_.lower() ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  }
  cusolverEigMode_t svd_mode() const {
    return call_.vector_columns() > 0 ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  }
  signed char svd_job() const {
    return call_.vector_columns() == 0 ? 'N' : call_.vector_columns() == m_ ? 'A' : 'S';
  }
  int is_reduced() const { return call_.vector_columns() < m_ ? 1 : 0; }
  cusolverDnParams_t options() const { return handles_.options.get(); }

  int64_t MatricesBytes() const { return element_bytes_ * call_.batch() * m_ * n_; }
  int64_t SpareOffset() const {
    return RoundUp(int64_t{2} * sizeof(void*) * call_.batch(), kBufferAlignment);
  }
  int64_t WorkOffset() const {
    return SpareOffset() + (is_svd() ? RoundUp(MatricesBytes(), kBufferAlignment) : 0);
  }
  float* work() const { return reinterpret_cast<float*>(scratch_ + WorkOffset()); }
  int work_elements() const {
    return static_cast<int>(static_cast<int64_t>(work_bytes_) / element_bytes_);
  }

  // The typed functions are all declared with f32's pointers.
  static float* Nth(void* array, int i, int64_t bytes) {
    return array != nullptr ? reinterpret_cast<float*>(static_cast<char*>(array) + i * bytes)
                            : nullptr;
  }
  float* Matrix(void* array, int i, int64_t rows, int64_t columns) const {
    return Nth(array, i, rows * columns * element_bytes_);
  }

  absl::Status ForEachMatrix(absl::FunctionRef<absl::Status(int)> work) const {
    for (int i = 0; i < call_.batch(); ++i) RETURN_IF_ERROR(work(i));
    return absl::OkStatus();
  }

  // A copy from pageable memory has read its source when it returns.
  absl::StatusOr<float**> PointerTable(int table, void* array, int64_t rows,
                                       int64_t columns) const {
    std::vector<float*> pointers(call_.batch());
    for (int i = 0; i < call_.batch(); ++i) pointers[i] = Matrix(array, i, rows, columns);
    float** target = reinterpret_cast<float**>(scratch_) + ptrdiff_t{table} * call_.batch();
    RETURN_IF_ERROR(stream_->Copy(static_cast<void*>(target),
                                  static_cast<const void*>(pointers.data()),
                                  static_cast<int64_t>(pointers.size() * sizeof(float*))));
    return target;
  }

  // The older routines count elements, and the newer ones bytes.
  absl::Status AskForWorkspace(int& elements, size_t& host_bytes) {
    constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR;
    const Call::Routine routine = call_.routine();
    const int batch = call_.batch();
    if (routine == Call::CHOLESKY)
      return SOLVER_CALL(cusolverDnXpotrf_bufferSize, options(), triangle(), n_, type_, nullptr, n_,
                         type_, &work_bytes_, &host_bytes);
    if (routine == Call::LU)
      return SOLVER_CALL(cusolverDnSgetrf_bufferSize, m_, n_, nullptr, m_, &elements);
    if (routine == Call::QR)
      return SOLVER_CALL(cusolverDnXgeqrf_bufferSize, options(), m_, n_, type_, nullptr, m_, type_,
                         nullptr, type_, &work_bytes_, &host_bytes);
    if (routine == Call::HOUSEHOLDER_PRODUCT)
      return SOLVER_CALL(cusolverDnSorgqr_bufferSize, m_, n_, call_.reflections(), nullptr, m_,
                         nullptr, &elements);
    if (routine == Call::EIGH && rotates_in_batches()) {
      return SOLVER_CALL(cusolverDnSsyevjBatched_bufferSize, kVectors, triangle(), n_, nullptr, n_,
                         nullptr, &elements, handles_.symmetric_rotations.get(), batch);
    }
    if (routine == Call::EIGH && batch > 1) {
      return SOLVER_CALL(cusolverDnXsyevBatched_bufferSize, options(), kVectors, triangle(), n_,
                         type_, nullptr, n_, real_type_, nullptr, type_, &work_bytes_, &host_bytes,
                         batch);
    }
    if (routine == Call::EIGH) {
      return SOLVER_CALL(cusolverDnXsyevd_bufferSize, options(), kVectors, triangle(), n_, type_,
                         nullptr, n_, real_type_, nullptr, type_, &work_bytes_, &host_bytes);
    }
    if (routine == Call::SVD) {
      return SOLVER_CALL(cusolverDnXgesvd_bufferSize, options(), svd_job(), svd_job(), m_, n_,
                         type_, nullptr, m_, real_type_, nullptr, type_, nullptr, m_, type_,
                         nullptr, n_, type_, &work_bytes_, &host_bytes);
    }
    if (routine != Call::SVD_BY_ROTATIONS) return absl::OkStatus();
    if (rotates_in_batches()) {
      return SOLVER_CALL(cusolverDnSgesvdjBatched_bufferSize, svd_mode(), m_, n_, nullptr, m_,
                         nullptr, nullptr, m_, nullptr, n_, &elements, handles_.rotations.get(),
                         batch);
    }
    return SOLVER_CALL(cusolverDnSgesvdj_bufferSize, svd_mode(), is_reduced(), m_, n_, nullptr, m_,
                       nullptr, nullptr, m_, nullptr, n_, &elements, handles_.rotations.get());
  }

  absl::Status Cholesky(void* a) {
    if (call_.batch() == 1) {
      return SOLVER_CALL(cusolverDnXpotrf, options(), triangle(), n_, type_, a, n_, type_, work(),
                         work_bytes_, host_work_.data(), host_work_.size(), failures_);
    }
    ASSIGN_OR_RETURN(float** matrices, PointerTable(0, a, n_, n_));
    return SOLVER_CALL(cusolverDnSpotrfBatched, triangle(), n_, matrices, n_, failures_,
                       call_.batch());
  }

  absl::Status Solve(void* a, void* x) const {
    const std::complex<double> wide_one = 1;
    const std::complex<float> narrow_one = 1;
    const auto* one = static_cast<const float*>(
        real_bytes_ == 8 ? static_cast<const void*>(&wide_one) : &narrow_one);
    const int side = call_.left_side() ? m_ : n_;
    const cublasSideMode_t mode = call_.left_side() ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
    const cublasOperation_t turn = call_.conjugated()   ? CUBLAS_OP_C
                                   : call_.transposed() ? CUBLAS_OP_T
                                                        : CUBLAS_OP_N;
    const cublasDiagType_t unit = call_.unit_diagonal() ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    if (call_.batch() == 1)
      return BLAS_CALL(cublasStrsm, mode, triangle(), turn, unit, m_, n_, one, Nth(a, 0, 0), side,
                       Nth(x, 0, 0), m_);
    ASSIGN_OR_RETURN(float** triangles, PointerTable(0, a, side, side));
    ASSIGN_OR_RETURN(float** solutions, PointerTable(1, x, m_, n_));
    return BLAS_CALL(cublasStrsmBatched, mode, triangle(), turn, unit, m_, n_, one, triangles, side,
                     solutions, m_, call_.batch());
  }

  absl::Status Lu(void* a, int* pivots, void* permutations) const {
    // The batched routine gives a matrix few threads, and has other pivots for complex numbers.
    constexpr int kRowsForEachMatrix = 128;
    if (call_.batch() > 1 && m_ == n_ && type_ == real_type_ &&
        m_ / call_.batch() <= kRowsForEachMatrix) {
      ASSIGN_OR_RETURN(float** matrices, PointerTable(0, a, n_, n_));
      RETURN_IF_ERROR(
          BLAS_CALL(cublasSgetrfBatched, n_, matrices, n_, pivots, failures_, call_.batch()));
    } else {
      RETURN_IF_ERROR(ForEachMatrix([&](int i) {
        return SOLVER_CALL(cusolverDnSgetrf, m_, n_, Matrix(a, i, m_, n_), m_, work(),
                           pivots + ptrdiff_t{i} * diagonal(), failures_ + i);
      }));
    }
    return ApplyPivots(pivots, permutations);
  }

  // Each swap depends on the one before, which suits the host.
  absl::Status ApplyPivots(int* pivots, void* permutations) const {
    std::vector<int32_t> swaps(int64_t{call_.batch()} * diagonal());
    std::vector<int32_t> orders(int64_t{call_.batch()} * m_);
    RETURN_IF_ERROR(stream_->Copy(swaps.data(), pivots, 4 * std::ssize(swaps)));
    RETURN_IF_ERROR(stream_->Synchronize());
    for (int64_t i = 0; i < call_.batch(); ++i) {
      const auto order = orders.begin() + i * m_;
      std::iota(order, order + m_, 0);
      for (int row = 0; row < diagonal(); ++row) {
        // A NaN can leave any number there.
        int32_t& other = swaps[i * diagonal() + row];
        other = other > row && other <= m_ ? other - 1 : row;
        std::swap(order[row], order[other]);
      }
    }
    RETURN_IF_ERROR(stream_->Copy(pivots, swaps.data(), 4 * std::ssize(swaps)));
    return stream_->Copy(permutations, orders.data(), 4 * std::ssize(orders));
  }

  absl::Status Qr(void* a, void* taus) {
    return ForEachMatrix([&](int i) {
      return SOLVER_CALL(cusolverDnXgeqrf, options(), m_, n_, type_, Matrix(a, i, m_, n_), m_,
                         type_, Matrix(taus, i, diagonal(), 1), type_, work(), work_bytes_,
                         host_work_.data(), host_work_.size(), failures_ + i);
    });
  }

  absl::Status MultiplyOut(void* a, void* taus) const {
    return ForEachMatrix([&](int i) {
      return SOLVER_CALL(cusolverDnSorgqr, m_, n_, call_.reflections(), Matrix(a, i, m_, n_), m_,
                         Matrix(taus, i, call_.reflections(), 1), work(), work_elements(),
                         failures_ + i);
    });
  }

  absl::Status Eigh(void* a, void* values) {
    constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR;
    if (rotates_in_batches()) {
      return SOLVER_CALL(cusolverDnSsyevjBatched, kVectors, triangle(), n_, Nth(a, 0, 0), n_,
                         Nth(values, 0, 0), work(), work_elements(), failures_,
                         handles_.symmetric_rotations.get(), call_.batch());
    }
    if (call_.batch() > 1) {
      return SOLVER_CALL(cusolverDnXsyevBatched, options(), kVectors, triangle(), n_, type_, a, n_,
                         real_type_, values, type_, work(), work_bytes_, host_work_.data(),
                         host_work_.size(), failures_, call_.batch());
    }
    return SOLVER_CALL(cusolverDnXsyevd, options(), kVectors, triangle(), n_, type_, a, n_,
                       real_type_, values, type_, work(), work_bytes_, host_work_.data(),
                       host_work_.size(), failures_);
  }

  absl::Status Svd(void* a, void* values, void* u, void* v) {
    if (call_.routine() == Call::SVD_BY_ROTATIONS && rotates_in_batches()) {
      return SOLVER_CALL(cusolverDnSgesvdjBatched, svd_mode(), m_, n_, Nth(a, 0, 0), m_,
                         Nth(values, 0, 0), Nth(u, 0, 0), m_, Nth(v, 0, 0), n_, work(),
                         work_elements(), failures_, handles_.rotations.get(), call_.batch());
    }
    return ForEachMatrix([&](int i) {
      float* own_values = Nth(values, i, n_ * real_bytes_);
      float* left = Matrix(u, i, m_, call_.vector_columns());
      float* right = Matrix(v, i, n_, n_);
      if (call_.routine() == Call::SVD_BY_ROTATIONS) {
        return SOLVER_CALL(cusolverDnSgesvdj, svd_mode(), is_reduced(), m_, n_,
                           Matrix(a, i, m_, n_), m_, own_values, left, m_, right, n_, work(),
                           work_elements(), failures_ + i, handles_.rotations.get());
      }
      return SOLVER_CALL(cusolverDnXgesvd, options(), svd_job(), svd_job(), m_, n_, type_,
                         Matrix(a, i, m_, n_), m_, real_type_, own_values, type_, left, m_, type_,
                         right, n_, type_, work(), work_bytes_, host_work_.data(),
                         host_work_.size(), failures_ + i);
    });
  }

  CusolverApi api_;
  CusolverHandles handles_;
  Call call_;
  int m_;
  int n_;
  cudaDataType type_;
  cudaDataType real_type_;
  int64_t element_bytes_;
  int64_t real_bytes_;
  size_t work_bytes_ = 0;
  std::vector<char> host_work_;
  // Of the run in hand.
  Stream* stream_ = nullptr;
  char* scratch_ = nullptr;
  int* failures_ = nullptr;
};

}  // namespace

absl::StatusOr<LibraryKernel> PrepareRoutine(const CusolverApi& api, const CusolverHandles& handles,
                                             const proto::CusolverCall& call) {
  const auto routine = std::make_shared<Routine>(api, handles, call);
  ASSIGN_OR_RETURN(const int64_t scratch_bytes, Optional(routine->Prepare()));
  return LibraryKernel{.scratch_bytes = scratch_bytes,
                       .enqueue = std::bind_front(&Routine::Enqueue, routine),
                       .needs_host = true};
}

}  // namespace fusor

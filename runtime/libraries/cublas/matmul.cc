#include "runtime/libraries/cublas/matmul.h"

#include <map>

#include "runtime/libraries/blend_factor.h"
#include "support/status.h"

namespace fusor {
namespace {

// What NVIDIA recommends for Hopper.
constexpr uint64_t kMaxWorkspaceBytes = 32 << 20;
// Always as many, so that a rank means the same each time.
constexpr int kSuggestions = 8;

cudaDataType DataType(proto::PrimitiveType type) {
  static const auto* const kTypes = new std::map<proto::PrimitiveType, cudaDataType>{
      {proto::F16, CUDA_R_16F}, {proto::BF16, CUDA_R_16BF},        {proto::F32, CUDA_R_32F},
      {proto::F64, CUDA_R_64F}, {proto::F8E4M3FN, CUDA_R_8F_E4M3}, {proto::F8E5M2, CUDA_R_8F_E5M2}};
  return kTypes->at(type);
}

// cuBLASLt is column-major, so it sees each matrix transposed and computes (A B)' as B' A'.
class Matmul {
 public:
  Matmul(const Cublas& cublas, proto::CublasMatmul config)
      : cublas_(cublas), config_(std::move(config)) {}

  absl::Status Initialize() {
    const bool uses_tf32 = config_.operand_type() == proto::F32 && !config_.full_precision();
    const cublasComputeType_t compute = is_double() ? CUBLAS_COMPUTE_64F
                                        : uses_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                    : CUBLAS_COMPUTE_32F;
    RETURN_IF_ERROR(CUBLAS_CALL(cublas_, cublasLtMatmulDescInit_internal, &operation_,
                                sizeof(operation_), compute,
                                is_double() ? CUDA_R_64F : CUDA_R_32F));
    for (const auto& [attribute, transposed] :
         {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, config_.right_transposed()),
          {CUBLASLT_MATMUL_DESC_TRANSB, config_.left_transposed()}}) {
      RETURN_IF_ERROR(Set(attribute, transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    }
    RETURN_IF_ERROR(Describe(left_, config_.operand_type(), config_.rows(), config_.depth(),
                             config_.left_transposed()));
    RETURN_IF_ERROR(
        Describe(right_, config_.has_right_type() ? config_.right_type() : config_.operand_type(),
                 config_.depth(), config_.columns(), config_.right_transposed()));
    RETURN_IF_ERROR(
        Describe(result_, config_.result_type(), config_.rows(), config_.columns(), false));
    if (config_.has_right_type() && !config_.full_precision())
      RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t{1}));
    return DescribeEpilogue();
  }

  absl::StatusOr<std::vector<cublasLtMatmulHeuristicResult_t>> Suggestions();

  absl::Status Enqueue(const cublasLtMatmulHeuristicResult_t& chosen, Stream& stream,
                       absl::Span<void* const> buffers, void* scratch) {
    void* result = buffers.back();
    const bool adds = config_.residual();
    if (config_.bias()) RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, buffers[2]));
    if (config_.has_right_type()) {
      RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, buffers[2]));
      RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, buffers[3]));
    }
    return CUBLAS_CALL(cublas_, cublasLtMatmul, cublas_.handle(), &operation_,
                       BlendFactor<1>(is_double()), buffers[1], &right_, buffers[0], &left_,
                       adds ? BlendFactor<1>(is_double()) : BlendFactor<0>(is_double()),
                       adds ? buffers[buffers.size() - 2] : result, &result_, result, &result_,
                       &chosen.algo, scratch, chosen.workspaceSize,
                       static_cast<cudaStream_t>(stream.native_handle()));
  }

 private:
  bool is_double() const { return config_.operand_type() == proto::F64; }

  absl::Status Set(cublasLtMatmulDescAttributes_t attribute, auto value) {
    return CUBLAS_CALL(cublas_, cublasLtMatmulDescSetAttribute, &operation_, attribute,
                       static_cast<const void*>(&value), sizeof(value));
  }

  absl::Status DescribeEpilogue() {
    // Suggestions go by the pointer's alignment.
    if (config_.bias()) RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, kArrayAlignment));
    if (!config_.bias() && !config_.relu()) return absl::OkStatus();
    return Set(CUBLASLT_MATMUL_DESC_EPILOGUE, !config_.relu()   ? CUBLASLT_EPILOGUE_BIAS
                                              : !config_.bias() ? CUBLASLT_EPILOGUE_RELU
                                                                : CUBLASLT_EPILOGUE_RELU_BIAS);
  }

  absl::Status Describe(cublasLtMatrixLayoutOpaque_t& layout, proto::PrimitiveType type,
                        int64_t rows, int64_t columns, bool transposed) const {
    if (transposed) std::swap(rows, columns);
    const auto batch = static_cast<int32_t>(config_.batch());
    const int64_t stride = rows * columns;
    RETURN_IF_ERROR(CUBLAS_CALL(cublas_, cublasLtMatrixLayoutInit_internal, &layout, sizeof(layout),
                                DataType(type), columns, rows, columns));
    RETURN_IF_ERROR(CUBLAS_CALL(cublas_, cublasLtMatrixLayoutSetAttribute, &layout,
                                CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof(batch)));
    return CUBLAS_CALL(cublas_, cublasLtMatrixLayoutSetAttribute, &layout,
                       CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof(stride));
  }

  const Cublas& cublas_;
  proto::CublasMatmul config_;
  cublasLtMatmulDescOpaque_t operation_ = {};
  cublasLtMatrixLayoutOpaque_t left_ = {};
  cublasLtMatrixLayoutOpaque_t right_ = {};
  cublasLtMatrixLayoutOpaque_t result_ = {};
};

absl::StatusOr<std::vector<cublasLtMatmulHeuristicResult_t>> Matmul::Suggestions() {
  cublasLtMatmulPreferenceOpaque_t preference;
  absl::Status status =
      CUBLAS_CALL(cublas_, cublasLtMatmulPreferenceInit_internal, &preference, sizeof(preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    status.Update(CUBLAS_CALL(cublas_, cublasLtMatmulPreferenceSetAttribute, &preference, attribute,
                              &value, sizeof(value)));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspaceBytes);
  // The other ways to join partial sums round them to the result's type first.
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto attribute :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    prefer(attribute, uint32_t{kArrayAlignment});
  }
  RETURN_IF_ERROR(status);
  std::vector<cublasLtMatmulHeuristicResult_t> suggestions(kSuggestions);
  int found = 0;
  RETURN_IF_ERROR(CUBLAS_CALL(cublas_, cublasLtMatmulAlgoGetHeuristic, cublas_.handle(),
                              &operation_, &right_, &left_, &result_, &result_, &preference,
                              kSuggestions, suggestions.data(), &found));
  suggestions.resize(found);
  return suggestions;
}

}  // namespace

absl::StatusOr<std::vector<LibraryKernel>> FindMatmulKernels(const Cublas& cublas,
                                                             const proto::CublasMatmul& config,
                                                             KernelSearch search) {
  const auto matmul = std::make_shared<Matmul>(cublas, config);
  RETURN_IF_ERROR(matmul->Initialize());
  ASSIGN_OR_RETURN(const auto suggestions, matmul->Suggestions());
  std::vector<LibraryKernel> kernels;
  for (int rank = search.first_rank.value_or(0);
       rank < std::ssize(suggestions) && std::ssize(kernels) < search.most; ++rank) {
    const cublasLtMatmulHeuristicResult_t& chosen = suggestions[rank];
    int32_t algorithm = 0;
    RETURN_IF_ERROR(CUBLAS_CALL(cublas, cublasLtMatmulAlgoConfigGetAttribute, &chosen.algo,
                                CUBLASLT_ALGO_CONFIG_ID, &algorithm, sizeof(algorithm), nullptr));
    kernels.push_back({rank, algorithm, static_cast<int64_t>(chosen.workspaceSize),
                       std::bind_front(&Matmul::Enqueue, matmul, chosen)});
  }
  if (kernels.empty()) return Unimplemented("cuBLASLt has no kernel for this dot");
  return kernels;
}

}  // namespace fusor

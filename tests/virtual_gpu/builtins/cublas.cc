// cuBLAS's matrix products. Its matrices are column-major.

#include "builtins/support.h"

using namespace virtual_gpu;

namespace {

enum DataType { kFloat32 = 0, kFloat64 = 1, kFloat16 = 2 };
enum ComputeType { kComputeFloat16 = 64, kComputeFloat64 = 70 };
enum Status { kSuccess = 0, kInvalidValue = 7 };

/// A batch of matrices, each transposed or not.
struct Matrices {
  void* data;
  bool is_transposed;
  int leading_dimension;
  int64_t batch_stride;

  /// cuBLAS documents that the leading dimension is at least 1, even of an empty matrix.
  bool fits(int rows, int columns) const {
    return leading_dimension >= std::max(1, is_transposed ? columns : rows);
  }

  template <class T>
  T& at(int64_t item, int64_t row, int64_t column) const {
    if (is_transposed) std::swap(row, column);
    return static_cast<T*>(data)[item * batch_stride + column * leading_dimension + row];
  }
};

/// alpha and beta are on the host, in the type of the computation.
double scalar(const void* value, int compute) {
  if (compute == kFloat16 || compute == kComputeFloat16) return *static_cast<const __half*>(value);
  if (compute == kFloat64 || compute == kComputeFloat64) return *static_cast<const double*>(value);
  return *static_cast<const float*>(value);
}

template <class T>
Status multiply(int batch, int m, int n, int k, double alpha, const Matrices& a, const Matrices& b,
                double beta, const Matrices& c) {
  for (int item = 0; item < batch; ++item) {
    for (int element = 0; element < m * n; ++element) {
      const int row = element % m, column = element / m;
      double sum = 0;
      for (int i = 0; i < k; ++i) sum += double(a.at<T>(item, row, i)) * b.at<T>(item, i, column);
      T& out = c.at<T>(item, row, column);
      out = alpha * sum + (beta == 0 ? 0 : beta * out);
    }
  }
  return kSuccess;
}

}  // namespace

extern "C" {

Status cublasGemmStridedBatchedEx(void*, int transposes_a, int transposes_b, int m, int n, int k,
                                  void* alpha, void* a, DataType type, int lda, int64_t a_stride,
                                  void* b, DataType, int ldb, int64_t b_stride, void* beta, void* c,
                                  DataType, int ldc, int64_t c_stride, int batch, int compute,
                                  int) {
  const Matrices left{mapped(a), transposes_a != 0, lda, a_stride};
  const Matrices right{mapped(b), transposes_b != 0, ldb, b_stride};
  const Matrices out{mapped(c), false, ldc, c_stride};
  if (!left.fits(m, k) || !right.fits(k, n) || !out.fits(m, n)) return kInvalidValue;
  if (type > kFloat16) stop("cuBLAS is emulated for float16, float32 and float64 only");
  constexpr decltype(&multiply<float>) kByType[] = {multiply<float>, multiply<double>,
                                                    multiply<__half>};
  return kByType[type](batch, m, n, k, scalar(alpha, compute), left, right, scalar(beta, compute),
                       out);
}

Status cublasGemmEx(void* handle, int transposes_a, int transposes_b, int m, int n, int k,
                    void* alpha, void* a, DataType type, int lda, void* b, DataType, int ldb,
                    void* beta, void* c, DataType, int ldc, int compute, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, transposes_a, transposes_b, m, n, k, alpha, a, type,
                                    lda, 0, b, type, ldb, 0, beta, c, type, ldc, 0, 1, compute,
                                    algorithm);
}

cudaError cublasGetMathMode(void*, int* mode) { return answer(mode, 0); }

}  // extern "C"

GIVES_HANDLE(cublasCreate_v2)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasDestroy_v2)

// MindSpore opens these libraries too when it starts, though no test computes with them.
GIVES_HANDLE(cusolverDnCreate)
SUCCEEDS(cusolverDnSetStream)
SUCCEEDS(cusolverDnDestroy)
GIVES_HANDLE(cusparseCreate)
SUCCEEDS(cusparseSetStream)
SUCCEEDS(cusparseDestroy)

extern "C" cudaError nvrtcVersion(int* major, int* minor) {
  *major = 11;
  return answer(minor, 6);
}

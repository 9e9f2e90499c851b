// Products, convolutions and factorizations.
#include <cmath>

#include "ir/evaluator/array_ops.h"
#include "ir/evaluator/complex_ops.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// A sum of products: of floats in double precision, of integers with wrapping.
class ProductSum {
 public:
  ProductSum(Operands operands, Type type) : operands_(operands), type_(type) {}

  void Add(int64_t left, int64_t right) {
    if (IsFloat(type_)) {
      sum_ += operands_[0].GetNumber(left) * operands_[1].GetNumber(right);
    } else if (IsComplex(type_)) {
      sum_ += Complex(operands_[0].GetNumber(left), operands_[0].Get(left).imaginary) *
              Complex(operands_[1].GetNumber(right), operands_[1].Get(right).imaginary);
    } else {
      bits_ += static_cast<uint64_t>(operands_[0].Get(left).integer) *
               static_cast<uint64_t>(operands_[1].Get(right).integer);
    }
  }
  Scalar value() const { return {sum_.real(), static_cast<int64_t>(bits_), sum_.imag()}; }

 private:
  Operands operands_;
  Type type_;
  Complex sum_;
  uint64_t bits_ = 0;
};

int64_t Offset(Point point, Point strides, int64_t start = 0) {
  for (size_t d = 0; d < strides.size(); ++d) start += point[d] * strides[d];
  return start;
}

// One matrix of a batch, perhaps seen transposed.
struct MatrixView {
  MatrixView(const Shape& shape, int64_t number, bool transposed)
      : rows(shape.dim(shape.rank() - 2)),
        columns(shape.dims().back()),
        start(number * rows * columns),
        row_stride(columns) {
    if (!transposed) return;
    std::swap(rows, columns);
    std::swap(row_stride, column_stride);
  }
  int64_t operator()(int64_t i, int64_t j) const {
    return start + i * row_stride + j * column_stride;
  }

  int64_t rows;
  int64_t columns;
  int64_t start;
  int64_t row_stride;
  int64_t column_stride = 1;
};

int64_t CountMatrices(const Shape& shape) {
  return Product(Point(shape.dims()).first(shape.rank() - 2));
}

}  // namespace

Literal EvaluateDot(const Instruction& op, Operands operands) {
  const auto& dot = op.get<Dot>();
  std::array<Dims, 2> outer;  // Strides for the result's dimensions.
  std::array<Dims, 2> inner;
  size_t next_free = dot.batch[0].size();
  for (const int side : {0, 1}) {
    const Shape& shape = operands[side].shape();
    const Dims strides = RowMajorStrides(shape.dims());
    inner[side] = Pick(strides, dot.contracting[side]);
    outer[side] = Pick(strides, dot.batch[side]);
    outer[side].resize(op.shape.rank());
    for (const int64_t d :
         OtherDimensions(shape.rank(), Joined(dot.batch[side], dot.contracting[side])))
      outer[side][next_free++] = strides[d];
  }
  Literal result(op.shape);
  int64_t next = 0;
  ForEachPoint(op.dims(), [&](Point point) {
    ProductSum sum(operands, op.type());
    const int64_t left = Offset(point, outer[0]);
    const int64_t right = Offset(point, outer[1]);
    ForEachPoint(Pick(operands[0].shape().dims(), dot.contracting[0]),
                 [&](Point k) { sum.Add(Offset(k, inner[0], left), Offset(k, inner[1], right)); });
    result.Set(next++, sum.value());
  });
  return result;
}

Literal EvaluateConvolution(const Instruction& op, Operands operands) {
  const auto& conv = op.get<Convolution>();
  const Dims x_dims = Pick(operands[0].shape().dims(), conv.input);
  const Dims w_dims = Pick(operands[1].shape().dims(), conv.kernel);
  const Dims y_dims = Pick(op.dims(), conv.output);
  const Dims x_strides = Pick(RowMajorStrides(operands[0].shape().dims()), conv.input);
  const Dims w_strides = Pick(RowMajorStrides(operands[1].shape().dims()), conv.kernel);
  const Dims y_strides = Pick(RowMajorStrides(op.dims()), conv.output);
  Literal result(op.shape);
  ForEachPoint(y_dims, [&](Point y) {
    const int64_t batch = y[1] / (y_dims[1] / conv.batch_groups) * y_dims[0] + y[0];
    const int64_t first_feature = y[1] / (y_dims[1] / conv.feature_groups) * w_dims[1];
    ProductSum sum(operands, op.type());
    ForEachPoint(SizesOf(conv.window), [&](Point tap) {
      int64_t x = batch * x_strides[0] + first_feature * x_strides[1];
      int64_t w = y[1] * w_strides[0];
      for (int64_t d = 0; d < std::ssize(tap); ++d) {
        const WindowDim& dim = conv.window[d];
        const int64_t spread = y[d + 2] * dim.stride + tap[d] * dim.dilation - dim.low;
        if (spread < 0 || spread % dim.base_dilation != 0 ||
            spread / dim.base_dilation >= x_dims[d + 2])
          return;
        x += spread / dim.base_dilation * x_strides[d + 2];
        w += (absl::c_linear_search(conv.reversed, d) ? dim.size - 1 - tap[d] : tap[d]) *
             w_strides[d + 2];
      }
      for (int64_t c = 0; c < w_dims[1]; ++c) sum.Add(x + c * x_strides[1], w + c * w_strides[1]);
    });
    result.Set(Offset(y, y_strides), sum.value());
  });
  return result;
}

// Every multiplication joins one element of each of x, w and y, whichever is being computed.
absl::StatusOr<Leaves> EvaluateConv(const Instruction& op, Operands operands) {
  const auto& conv = op.get<Conv>();
  Dims order = OtherDimensions(op.shape.rank(), {});
  if (conv.channels_last) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  const std::array shapes = {operands[0].shape().dims(), operands[1].shape().dims(), op.dims()};
  const std::array<int, 3> roles = conv.InOrder(0, 1, 2);
  const Dims x = Pick(shapes[roles[0]], order);
  const Dims w = Pick(shapes[roles[1]], order);
  const Dims y = Pick(shapes[roles[2]], order);
  std::array<Dims, 3> strides;
  for (int i = 0; i < 3; ++i) strides[i] = Pick(RowMajorStrides(shapes[roles[i]]), order);
  for (size_t d = 2; d < x.size(); ++d) {
    const WindowDim& dim = conv.window[d - 2];
    if (FloorDiv(x[d] + 2 * dim.low - (w[d] - 1) * dim.dilation - 1, dim.stride) + 1 != y[d]) {
      return Internal(op.name, ": its sizes do not fit its window");
    }
  }

  std::vector<double> sums(op.shape.count());
  ForEachPoint(y, [&](Point pixel) {
    ForEachPoint(Point(w).subspan(1), [&](Point tap) {
      const int64_t group = pixel[1] / (y[1] / (x[1] / w[1]));
      Dims source = {pixel[0], group * w[1] + tap[0]};
      for (size_t d = 2; d < x.size(); ++d) {
        const WindowDim& dim = conv.window[d - 2];
        source.push_back(pixel[d] * dim.stride + tap[d - 1] * dim.dilation - dim.low);
        if (source[d] < 0 || source[d] >= x[d]) return;
      }
      std::array<int64_t, 3> offsets = {};
      offsets[roles[0]] = Offset(source, strides[0]);
      offsets[roles[1]] = Offset(tap, Point(strides[1]).subspan(1), pixel[1] * strides[1][0]);
      offsets[roles[2]] = Offset(pixel, strides[2]);
      sums[offsets[2]] += operands[0].GetNumber(offsets[0]) * operands[1].GetNumber(offsets[1]);
    });
  });
  return Leaves{Literal::OfNumbers(op.shape, sums)};
}

// The other half is zeros. A matrix that is not positive definite gives NaNs.
Literal EvaluateCholesky(const Instruction& op, const Literal& matrices) {
  std::vector<Complex> factor(op.shape.count());
  Literal result(op.shape);
  for (int64_t number = 0; number < CountMatrices(op.shape); ++number) {
    const MatrixView at(op.shape, number, !op.get<Triangle>().lower);
    bool is_definite = true;
    for (int64_t i = 0; i < at.rows; ++i) {
      for (int64_t j = 0; j <= i; ++j) {
        Complex rest = ToComplex(matrices.Get(at(i, j)));
        for (int64_t k = 0; k < j; ++k) rest -= factor[at(i, k)] * std::conj(factor[at(j, k)]);
        factor[at(i, j)] = i == j ? std::sqrt(rest.real()) : rest / factor[at(j, j)].real();
      }
      is_definite &= factor[at(i, i)].real() > 0;
    }
    ForEachPoint({at.rows, at.rows}, [&](Point point) {
      const int64_t offset = at(point[0], point[1]);
      result.Set(offset, is_definite ? FromComplex(factor[offset]) : Scalar::Real(NAN));
    });
  }
  return result;
}

Literal EvaluateTriangularSolve(const Instruction& op, Operands operands) {
  // X A = B is the transpose of A' X' = B'.
  const auto& triangle = op.get<Triangle>();
  const bool flips_a = triangle.transposed == triangle.left_side;
  const bool runs_down = triangle.lower != flips_a;
  const auto coefficient = [&](int64_t offset) {
    const Complex value = ToComplex(operands[0].Get(offset));
    return triangle.conjugated ? std::conj(value) : value;
  };
  std::vector<Complex> x(op.shape.count());
  Literal result(op.shape);
  for (int64_t number = 0; number < CountMatrices(op.shape); ++number) {
    const MatrixView a(operands[0].shape(), number, flips_a);
    const MatrixView b(op.shape, number, !triangle.left_side);
    const auto row = [&](int64_t step) { return runs_down ? step : b.rows - 1 - step; };
    ForEachPoint({b.rows, b.columns}, [&](Point point) {
      const int64_t i = row(point[0]);
      const int64_t j = point[1];
      Complex rest = ToComplex(operands[1].Get(b(i, j)));
      for (int64_t k = 0; k < point[0]; ++k) rest -= coefficient(a(i, row(k))) * x[b(row(k), j)];
      if (!triangle.unit_diagonal) rest /= coefficient(a(i, i));
      x[b(i, j)] = IsComplex(op.type()) ? rest : rest.real();
      result.Set(b(i, j), FromComplex(rest));
    });
  }
  return result;
}

}  // namespace fusor

// The values that follow from a softmax and its gradient, in a normal form. Frameworks order the
// sums and quotients in many ways, and all of those are equal here.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

namespace fusor {

class SoftmaxPolynomial {
 public:
  enum Atom : uint8_t {
    kTerm,         // exp(score - the row's highest)
    kTermSum,      // Over a row.
    kSlope,        // The gradient of a weight.
    kWeightedSum,  // Of term * slope, over a row.
  };

  explicit SoftmaxPolynomial(double number);
  explicit SoftmaxPolynomial(Atom atom);
  // The softmax, and the gradient of the scores.
  static SoftmaxPolynomial Weights();
  static SoftmaxPolynomial ScoreGradients();

  SoftmaxPolynomial operator+(const SoftmaxPolynomial& other) const;
  SoftmaxPolynomial operator*(const SoftmaxPolynomial& other) const;
  // These give nothing if the result has no such form.
  std::optional<SoftmaxPolynomial> Inverse() const;
  std::optional<SoftmaxPolynomial> RowSum() const;
  std::optional<double> RatioTo(const SoftmaxPolynomial& other) const;

  // Whether it is 0 wherever a score is hidden.
  bool VanishesWithTerm() const;
  // Whether it is far past anything that a softmax's gradient needs.
  bool IsUnwieldy() const;

 private:
  using Powers = std::array<int, 4>;

  void Add(const Powers& powers, double coefficient);

  std::map<Powers, double> coefficients_;
};

}  // namespace fusor

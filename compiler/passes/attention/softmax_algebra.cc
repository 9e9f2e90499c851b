#include "compiler/passes/attention/softmax_algebra.h"

#include <algorithm>
#include <cmath>

namespace fusor {

using Polynomial = SoftmaxPolynomial;

Polynomial::SoftmaxPolynomial(double number) { Add({}, number); }

Polynomial::SoftmaxPolynomial(Atom atom) {
  Powers powers = {};
  powers[atom] = 1;
  Add(powers, 1);
}

Polynomial Polynomial::Weights() { return Polynomial(kTerm) * *Polynomial(kTermSum).Inverse(); }

Polynomial Polynomial::ScoreGradients() {
  const Polynomial slopes(kSlope);
  return Weights() * (slopes + Polynomial(-1.0) * *(Weights() * slopes).RowSum());
}

void Polynomial::Add(const Powers& powers, double coefficient) {
  coefficients_[powers] += coefficient;
  if (coefficients_[powers] == 0) coefficients_.erase(powers);
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial sum = *this;
  for (const auto& [powers, coefficient] : other.coefficients_) sum.Add(powers, coefficient);
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial product(0.0);
  for (const auto& [left, left_coefficient] : coefficients_) {
    for (const auto& [right, right_coefficient] : other.coefficients_) {
      Powers powers;
      std::ranges::transform(left, right, powers.begin(), std::plus());
      product.Add(powers, left_coefficient * right_coefficient);
    }
  }
  return product;
}

std::optional<Polynomial> Polynomial::Inverse() const {
  if (coefficients_.size() != 1) return std::nullopt;
  auto [powers, coefficient] = std::pair<Powers, double>(*coefficients_.begin());
  // The other atoms may be 0.
  if (powers[kTerm] != 0 || powers[kSlope] != 0 || powers[kWeightedSum] != 0) return std::nullopt;
  powers[kTermSum] *= -1;
  Polynomial inverse(0.0);
  inverse.Add(powers, 1 / coefficient);
  return inverse;
}

std::optional<Polynomial> Polynomial::RowSum() const {
  Polynomial sum(0.0);
  for (const auto& [powers, coefficient] : coefficients_) {
    if (powers[kTerm] != 1 || powers[kSlope] > 1) return std::nullopt;
    sum.Add({0, powers[kTermSum] + 1 - powers[kSlope], 0, powers[kWeightedSum] + powers[kSlope]},
            coefficient);
  }
  return sum;
}

std::optional<double> Polynomial::RatioTo(const Polynomial& other) const {
  if (coefficients_.empty()) return std::nullopt;
  const double ratio = coefficients_.begin()->second / other.coefficients_.begin()->second;
  const bool are_alike =
      std::isnormal(ratio) && coefficients_ == (other * Polynomial(ratio)).coefficients_;
  return are_alike ? std::optional(ratio) : std::nullopt;
}

bool Polynomial::VanishesWithTerm() const {
  return std::ranges::all_of(coefficients_, [](const auto& each) { return each.first[kTerm] > 0; });
}

bool Polynomial::IsUnwieldy() const {
  constexpr int kMost = 8;
  return std::ssize(coefficients_) > kMost ||
         std::ranges::any_of(coefficients_, [](const auto& each) {
           return std::ranges::any_of(each.first,
                                      [](int power) { return std::abs(power) > kMost; });
         });
}

}  // namespace fusor

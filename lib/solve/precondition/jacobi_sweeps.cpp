#include "solve/precondition/jacobi_sweeps.hpp"

#include "solve/precondition/composite.hpp"

namespace lacuna::detail {
namespace {

class SweepsPreconditioner final : public CompositePreconditioner {
 public:
  explicit SweepsPreconditioner(const LinearSystem& a)
      : CompositePreconditioner(a),
        inverses_(vector_of(1.0 / diagonal(a.diagonal_block()), rows)),
        sweeps_(*rescaled(a, inverses_, std::nullopt), 4, weight) {}

  std::string describe() const override { return "five sweeps of Jacobi's iteration"; }

 private:
  // BiCGSTAB on markov takes 1156 products with no sweeps, 1056 with four of weight 1, and 960 with 0.8.
  static constexpr double weight = 0.8;

  void solve(const AnyVector& r, AnyVector& z) override {
    scaled_ = hadamard(inverses_, r);
    z = weight * scaled_;
    sweeps_.run(z, scaled_);
  }

  AnyVector inverses_;
  JacobiSweeps sweeps_;
  AnyVector scaled_ = unset_vector(dtype, rows);
};

}  // namespace

OperatorPtr jacobi_sweeps_operator(const LinearSystem& system) {
  return std::make_shared<SweepsPreconditioner>(system);
}

}  // namespace lacuna::detail

#pragma once

#include "derivative/tape.hpp"

namespace lacuna::detail::derivative {

/// Puts the statements that it observes on its tape.
class Recorder final : public Observer {
 public:
  explicit Recorder(bool copies_lent_memory) : tape(copies_lent_memory) {}

  void write(const Tree& value, const Write& write, const Run& run) override;
  void expose(const DenseState& array, bool may_write) override;
  void fill(const DensePtr& array) override;
  std::shared_ptr<Origin> origin_of(SystemMatrix& system) override;
  void note_factors(const Tree& matrix, const SolvePayload& factors) override;
  void note_solution(Operator& solver, const DenseState& x, const DenseState& b,
                     bool is_free_of_guess) override;
  void note_determinant(Operator& solver, const DensePtr& result) override;
  void note_spectrum(const std::string& name, const Spectrum& found, const Origin& matrix,
                     const Origin* mass) override;

  Tape tape;
  bool has_constant = false;

 private:
  bool may_matter(const Tree& value);

  /// The same value, once its solves have been made and recorded, and its other operators kept.
  AnyExpression without_solves(const AnyExpression& root, const DensePtr& destination = nullptr);
  AnyExpression block_solution(const AnyExpression& node, const AnyExpression& right,
                               const AnyExpression& matrix, const DensePtr& destination);
  AnyExpression system_solution(const AnyExpression& node, const AnyExpression& right,
                                const AnyExpression& matrix);
  /// `inverse` is a kept operator, which may be transposed or conjugated.
  AnyExpression applied(const AnyExpression& inverse, const AnyExpression& right, DType dtype);
  void record_application(const AnyExpression& inverse, const AnyExpression& x, const AnyExpression& y);

  /// The same value on copies of its containers.
  AnyExpression frozen(const AnyExpression& value);
  AnyExpression recorded(const AnyExpression& value);
};

}  // namespace lacuna::detail::derivative

#pragma once

#include <optional>
#include <variant>

#include "lacuna/base/payloads.hpp"
#include "lacuna/kernels/operation.hpp"
#include "lacuna/storage/blocks_state.hpp"
#include "lacuna/storage/observing.hpp"
#include "lacuna/storage/sparse_state.hpp"

namespace lacuna::detail {

class Operator;
class Tree;
struct Origin;
struct SolvePayload;
struct Spectrum;
struct SystemMatrix;

/// Where a statement puts its value.
struct Write {
  std::variant<DensePtr, SparsePtr, BlocksPtr> destination;
  std::optional<Selections> chosen = {};
  Combine combine = Combine::replace;
  bool is_diagonal = false;
  ReduceOp reduction = ReduceOp::none;
  DType reduction_type = DType::f64;
};

/// All that reads or writes a container tells the thread's observer, so that no layer needs to know about
/// derivatives. Where it is given work to run, it runs that unobserved.
class Observer {
 public:
  using Run = std::function<void(const Tree&)>;

  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void write(const Tree& value, const Write& write, const Run& run) = 0;

  /// The host is about to read the array, or to get its address.
  virtual void expose(const DenseState& array, bool may_write) = 0;

  /// The array is about to be filled with a number.
  virtual void fill(const DensePtr& /*array*/) {}

  /// The matrix as it is now, for a set-up. It may give the system a product that uses that.
  virtual std::shared_ptr<Origin> origin_of(SystemMatrix& /*system*/) { return nullptr; }

  // These are called unobserved, once the work is done.
  virtual void note_factors(const Tree& /*matrix*/, const SolvePayload& /*factors*/) {}
  virtual void note_solution(Operator& /*solver*/, const DenseState& /*x*/, const DenseState& /*b*/,
                             bool /*has_converged*/) {}
  /// Without a result, the value goes to the host.
  virtual void note_determinant(Operator& /*solver*/, const DensePtr& /*result*/) {}
  virtual void note_spectrum(const std::string& /*name*/, const Spectrum& /*found*/, const Origin& /*matrix*/,
                             const Origin* /*mass*/) {}
};

/// Throws Error if there is an observer.
void require_unobserved(const char* what);

}  // namespace lacuna::detail

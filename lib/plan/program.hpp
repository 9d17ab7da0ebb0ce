#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "core/backend.hpp"
#include "data/blocks.hpp"
#include "data/sparse.hpp"
#include "plan/block_factors.hpp"

// What lowering makes of a tree, and the planner of that. A temporary is a state without memory, which the
// step that writes it allocates.
namespace lacuna::detail {

struct Flags {
  bool transposed = false;
  bool conjugated = false;

  Flags operator^(Flags other) const {
    return {transposed != other.transposed, conjugated != other.conjugated};
  }
};

inline constexpr Flags transposing{true, false};
inline constexpr Flags conjugating{false, true};

template <class State>
struct Ref {
  std::shared_ptr<State> state;
  Flags flags = {};

  Index rows() const { return flags.transposed ? state->cols : state->rows; }
  Index cols() const { return flags.transposed ? state->rows : state->cols; }
  Ref operator^(Flags more) const { return {state, flags ^ more}; }
};
using DenseRef = Ref<DenseState>;
using SparseRef = Ref<SparseState>;
using BlocksRef = Ref<BlocksState>;
using AnyRef = std::variant<DenseRef, SparseRef>;

inline bool is_conjugated(const DenseRef& ref) {
  return ref.flags.conjugated && is_complex(ref.state->dtype);
}

inline Strided strided(const DenseRef& ref) {
  const DenseState& state = *ref.state;
  return ref.flags.transposed ? Strided{state.data, state.col_stride, state.row_stride, is_conjugated(ref)}
                              : Strided{state.data, state.row_stride, state.col_stride, is_conjugated(ref)};
}

/// A host number, times or over a Scalar if there is one.
struct Weight {
  std::complex<double> host = 1;
  DensePtr scalar = {};
  bool divides = false;

  bool is_zero() const { return host == 0.0; }
  bool is_one() const { return host == 1.0 && !scalar; }
};

inline Multiplier multiplier(const Weight& weight) {
  return {weight.host, weight.scalar ? weight.scalar->data : nullptr,
          weight.scalar && !is_complex(weight.scalar->dtype), weight.divides};
}

struct Addend {
  Weight weight;
  DenseRef source;  // Without a state, the addend is the weight itself.
};

struct SparseAddend {
  Weight weight;
  SparseRef source;
};

struct Product {
  Weight weight;
  std::variant<SparseRef, DenseRef, BlocksRef> left;
  DenseRef right;
  bool transposed = false;  // Whether it is the product's transpose that is wanted.

  // For a sparse matrix. Lowering gathers the facts, and the planner chooses.
  MatrixFacts facts = {};
  FormatChoice choice = {};
  SpmmMethod method = SpmmMethod::rows;

  bool is_spmv() const { return std::holds_alternative<SparseRef>(left) && right.cols() == 1; }
  bool is_spmm() const { return std::holds_alternative<SparseRef>(left) && right.cols() != 1; }
};

struct Terms {
  std::vector<Addend> addends;
  std::vector<Product> products;
  std::vector<SparseAddend> sparse;
};

inline Terms only(const DenseRef& source, const Weight& weight = {}) {
  Terms terms;
  terms.addends.push_back({weight, source});
  return terms;
}

/// A dense result. If it is only reduced, `array` gives no more than its shape and type.
struct Output {
  DensePtr array;
  ReduceOp reduce = ReduceOp::none;
  DensePtr scalar = {};
  DenseRef partner = {};
  SparsePtr entries_of = {};  // The matrix whose stored values are reduced.

  bool also_stores = false;  // Of a reduction.

  bool stores() const { return reduce == ReduceOp::none || also_stores; }
};

/// output = hadamard(scale, scaled) + terms. `scaled` has no sparse addend, and at most one product.
struct Sum {
  Output output;
  Terms terms = {};
  std::optional<Addend> scale = {};
  Terms scaled = {};
};

/// A Sum that one kernel can do.
struct LinearStep {
  Output output;
  std::optional<Product> product = {};
  std::optional<Addend> scale = {};
  int scaled_count = 0;
  std::vector<Addend> addends = {};
  std::optional<SparseAddend> entries = {};  // Only with one addend, an array, and nothing else.
};

struct MapOperand {
  DenseRef array;  // Without a state, a number.
  std::complex<double> number = {};
  bool is_scalar = false;
};

/// An element-wise function. A product stands in for the formula's product input.
struct Map {
  Output output;
  Op op = Op::cast;
  std::vector<MapOperand> operands = {};
  std::shared_ptr<const CompiledMap> compiled = {};
  std::optional<Product> product = {};
};

/// out = product + beta * out, by cuSPARSE or cuBLAS, or on the CPU by Eigen.
struct VendorStep {
  DensePtr out;
  Product product;
  std::complex<double> beta;
};

/// out += addend.
struct AddEntriesStep {
  DensePtr out;
  SparseAddend addend;
};

/// Solves with `matrix`, or with `factors`. Without `out`, it factors `matrix` into `factors`.
struct BlockSolve {
  DensePtr out;
  DenseRef right;
  BlocksRef matrix;
  std::shared_ptr<BlockFactors> factors;
  std::shared_ptr<BlockFlags> flags;
  std::vector<BlockMethod> methods = {};  // For each bin; the planner's choice.

  const BlockShape& shape() const { return matrix.state ? *matrix.state->shape : *factors->shape; }
  DType dtype() const { return matrix.state ? matrix.state->values->dtype : factors->dtype; }
};

using AnyState = std::variant<std::monostate, DensePtr, SparsePtr>;

/// A step that leaves the planner no choice. `prepare` may do work on temporaries at once.
struct Routine {
  const char* name;  // Null if it does no work on the device.
  AnyState output;
  std::vector<AnyState> inputs;
  std::function<Task(Backend&)> prepare;
  std::string why = {};
  bool reads_only_own_entry = false;  // Whether the output may be an input with the same pattern.
};

using Operation = std::variant<Sum, Map, BlockSolve, Routine>;
using Step = std::variant<LinearStep, Map, VendorStep, AddEntriesStep, BlockSolve, Routine>;

using Program = std::vector<Operation>;
using Plan = std::vector<Step>;

template <class... Fs>
struct Overloaded : Fs... {
  using Fs::operator()...;
};
template <class... Fs>
Overloaded(Fs...) -> Overloaded<Fs...>;

/// A pure function of the program and the description.
Plan make_plan(Program program, const DeviceInfo& device);

/// For sparse times dense on a GPU: the format and method that would read the dense operand as it is, and
/// whether to copy that into packed rows instead.
void choose_spmm_kernel(Product& product, const DeviceInfo& device);
bool repacking_pays(const Product& product);

/// Whether to compute the product by rows, and then change its layout to that of `out`.
bool staging_pays(const Product& product, const DenseState& out);

BlockMethod choose_block_method(const BlockBin& bin, DType dtype, const DeviceInfo& device);

/// Steps from the first that writes `destination` are all prepared before any runs, so a refusal changes
/// nothing.
void run(Plan plan, Backend& backend, const DenseState* destination);
Task prepare_block_solve(const BlockSolve& step, Backend& backend);

/// What explain() and profilers call the step.
const char* routine_name(const Step& step, const DeviceInfo& device);

std::string describe_plan(const Plan& plan, const DeviceInfo& device, const void* result);

}  // namespace lacuna::detail

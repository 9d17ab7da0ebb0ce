// Factors by cuDSS. Its workspace for a pattern goes back to the analysis when the factors are dropped.
#include <bit>

#include "base/message.hpp"
#include "device/after_captures.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/cudss/library.hpp"
#include "solve/direct/factoriser.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

using CudssObject = std::shared_ptr<void>;

template <class Create, class Destroy>
CudssObject cudss_object(Create create, Destroy destroy) {
  cudss::Object object = nullptr;
  create(&object);
  // The status is ignored, since a destructor can't throw.
  return {object, [destroy](cudss::Object dying) { cudss::is_shut_down() || destroy(dying); }};
}

cudss::Type cudss_type(DType dtype) { return is_complex(dtype) ? cudss::complex_double : cudss::real_double; }

cudss::Structure structure_of(const FactorJob& job) {
  const bool is_real = !is_complex(job.matrix->dtype());
  if (job.symmetry == Symmetry::none) return cudss::general;
  if (job.symmetry == Symmetry::definite)
    return is_real ? cudss::symmetric_definite : cudss::hermitian_definite;
  return is_real || job.symmetry == Symmetry::complex_symmetric ? cudss::symmetric : cudss::hermitian;
}

/// Serves cuDSS from the context's pool, so that its memory is counted and can displace caches.
class PooledMemory {
 public:
  cudss::Allocator allocator() { return {this, allocate, release, {"Lacuna"}}; }

  const std::shared_ptr<Device> device = current_device().shared_from_this();
  std::exception_ptr failure;

 private:
  static int allocate(void* context, void** memory, std::size_t bytes, CUstream_st* /*stream*/) {
    auto& pool = *static_cast<PooledMemory*>(context);
    try {
      BufferPtr buffer = pool.device->allocate(static_cast<Index>(bytes), 1);
      *memory = buffer->data();  // It is null for 0 bytes, as cuDSS needs.
      pool.buffers_[*memory] = std::move(buffer);
      return 0;
    } catch (...) {
      pool.failure = std::current_exception();
      return 2;
    }
  }

  static int release(void* context, void* memory, std::size_t /*bytes*/, CUstream_st* /*stream*/) {
    static_cast<PooledMemory*>(context)->buffers_.erase(memory);
    return 0;
  }

  std::map<void*, BufferPtr> buffers_;
};

BufferPtr narrow_copy(Offsets indices, Index count) {
  Device& device = current_device();
  if (indices.wide) return with_other_width(device, indices, count);
  BufferPtr copy = device.allocate(count, sizeof(std::int32_t));
  device.copy(copy->data(), indices.data, count * Index{sizeof(std::int32_t)});
  return copy;
}

class CudssWorkspace {
 public:
  CudssWorkspace(const FactorJob& job, const EliminationPlan& plan)
      : offsets_(narrow_copy(job.matrix->pattern->csr.offsets, job.matrix->rows + 1)),
        columns_(narrow_copy({job.matrix->pattern->csr.columns, false}, job.matrix->values->rows)) {
    const cudss::Allocator allocator = memory_.allocator();
    api_.set_allocator(handle_.get(), &allocator);
    api_.set_stream(handle_.get(), memory_.device->stream());
    if (!api_.threading_layer.empty() && job.matrix->rows >= smallest_dissected)
      api_.set_threading_layer(handle_.get(), api_.threading_layer.c_str());
    data_ =
        cudss_object([&](cudss::Object* made) { api_.create_data(handle_.get(), made); },
                     [this](cudss::Object data) { return api_.destroy_data.unchecked(handle_.get(), data); });
    if (job.is_repeatable) set(cudss::deterministic);
    // Matching is on by default. It permutes columns, and cuDSS writes out of bounds if it is also given our
    // order.
    set(cudss::matching(job.pivoting == Pivoting::matched));

    // With its 2 x 2 pivots, cuDSS 1.0 doesn't give what the determinant needs.
    if (job.symmetry == Symmetry::hermitian || job.symmetry == Symmetry::complex_symmetric)
      set(cudss::diagonal_pivots);
    if (job.pivoting == Pivoting::diagonal && plan.order && !plan.order->parts.empty()) {
      const auto& [steps, parts, fill] = *plan.order;
      set(cudss::tree_levels(static_cast<int>(std::bit_width(parts.size()))));
      api_.set_data(handle_.get(), data_.get(), cudss::user_order, steps.data(),
                    steps.size() * sizeof(steps[0]));
      api_.set_data(handle_.get(), data_.get(), cudss::user_tree, parts.data(),
                    parts.size() * sizeof(parts[0]));
    }
  }

  CudssWorkspace(const CudssWorkspace&) = delete;
  CudssWorkspace& operator=(const CudssWorkspace&) = delete;

  /// The workspace can outlive its context and the user's stream, so cuDSS is given the device's present
  /// stream.
  ~CudssWorkspace() {
    if (!cudss::is_shut_down()) api_.set_stream.unchecked(handle_.get(), memory_.device->stream());
  }

  CudssObject matrix_of(const FactorJob& job) const {
    const SparseState& a = *job.matrix;
    return cudss_object(
        [&](cudss::Object* made) {
          api_.create_csr(made, a.rows, a.rows, a.values->rows, offsets_->data(), nullptr, columns_->data(),
                          a.values->data, cudss::int32, cudss::int32, cudss_type(a.dtype()),
                          structure_of(job), 0, 0);
        },
        api_.destroy_matrix.unchecked);
  }

  void set(cudss::Setting setting) const {
    api_.set_config(config_.get(), setting.first, &setting.second, sizeof(int));
  }

  void run(cudss::Phase phase, const CudssObject& matrix, const DenseState& b, const DenseState& x) {
    const auto dense = [&](const DenseState& block) {
      return cudss_object(
          [&](cudss::Object* made) {
            api_.create_dense(made, block.rows, block.cols, block.rows, block.data, cudss_type(block.dtype),
                              0);
          },
          api_.destroy_matrix.unchecked);
    };
    ++memory_.device->counters.launches;
    const cudss::Status status = api_.execute.unchecked(handle_.get(), phase, config_.get(), data_.get(),
                                                        matrix.get(), dense(x).get(), dense(b).get());
    if (memory_.failure) std::rethrow_exception(std::exchange(memory_.failure, nullptr));
    cudss::check_status(status, api_.execute.name);
  }

  /// `to` is on the host for a single number, and otherwise on the GPU.
  void get(cudss::Datum datum, void* to, Index bytes) const {
    std::size_t written = 0;
    memory_.device->wait();
    api_.get_data(handle_.get(), data_.get(), datum, to, static_cast<std::size_t>(bytes), &written);
  }

  template <class T>
  T number(cudss::Datum datum) const {
    T value{};
    get(datum, &value, sizeof(T));
    return value;
  }

 private:
  const cudss::Library& api_ = *cudss::library();
  // With matching, cuDSS goes on reading the arrays that it analysed, though their matrix may have gone.
  BufferPtr offsets_;
  BufferPtr columns_;
  PooledMemory memory_;
  CudssObject handle_ = cudss_object(api_.create, api_.destroy.unchecked);
  CudssObject config_ = cudss_object(api_.create_config, api_.destroy_config.unchecked);
  CudssObject data_;
};

/// cuDSS needs both triangles to have the same pattern, and their values may differ by rounding.
SparsePtr with_exact_symmetry(const FactorJob& job) {
  if (job.symmetry == Symmetry::none) return job.matrix;
  const AnyExpression mirror =
      job.symmetry == Symmetry::complex_symmetric ? transpose(job.matrix) : adjoint(job.matrix);
  return formed(0.5 * job.matrix + 0.5 * mirror);
}

class CudssFactors final : public Factors {
 public:
  explicit CudssFactors(const FactorJob& job)
      : job_(job),
        analysis_(analysis_of(job.matrix)),
        key_(&current_device(), structure_of(job) | static_cast<int>(job.pivoting) << 3 |
                                    static_cast<int>(job.is_repeatable) << 5 |
                                    static_cast<int>(job.matrix->dtype()) << 6) {
    job_.matrix = with_exact_symmetry(job);
    if (const Index entries = job_.matrix->values->rows; entries > largest_dimension)
      fail<OutOfMemory>("solve: ", entries, " entries are too many for cuDSS");
  }
  CudssFactors(const CudssFactors&) = delete;
  CudssFactors& operator=(const CudssFactors&) = delete;

  ~CudssFactors() override {
    if (!is_reusable_) return;
    analysis_->leave(key_, std::move(workspace_));
    job_.matrix->values->buffer->device().add_cache(analysis_);
  }

  bool factor() {
    const AnyVector unused(job_.matrix->dtype(), job_.matrix->rows);
    workspace_ = std::static_pointer_cast<CudssWorkspace>(analysis_->take(key_));
    reuses_matching = workspace_ && !job_.analyses_anew && job_.pivoting == Pivoting::matched;
    const bool analyses = !workspace_ || job_.analyses_anew;
    if (analyses) {
      workspace_.reset();
      workspace_ = {new CudssWorkspace(job_, analysis_->plan),
                    [](CudssWorkspace* dying) { after_captures([dying] { delete dying; }); }};
    }
    matrix_ = workspace_->matrix_of(job_);
    if (analyses) {
      workspace_->run(cudss::analyse, matrix_, *unused.state(), *unused.state());
      ++current_device().counters.analyses;
    }
    workspace_->run(cudss::factorise, matrix_, *unused.state(), *unused.state());
    if (workspace_->number<int>(cudss::failed_pivot) != 0) return false;
    is_reusable_ = true;
    has_perturbed_pivots = workspace_->number<int>(cudss::replaced_pivots) != 0;

    description =
        text("cuDSS ", cudss::library()->version, " factored it on the GPU, in double precision, into ",
             workspace_->number<Index>(cudss::factor_entries), " entries, with ",
             job_.pivoting == Pivoting::matched ? "matching" : "pivots near the diagonal");
    return true;
  }

  void solve(const DenseState& b, const DenseState& x, bool is_adjoint) override {
    if (is_adjoint && job_.symmetry == Symmetry::complex_symmetric) {
      const DensePtr right = unset_columns(b.dtype, b.rows, b.cols);
      const auto left = std::make_shared<DenseState>(x);
      assign_to(right, conj(as_block(std::make_shared<DenseState>(b))));
      solve(*right, x, false);
      return assign_to(left, conj(as_block(left)));
    }
    // The repeatable mode takes one column at a time.
    const Index step = job_.is_repeatable ? 1 : b.cols;
    is_reusable_ = false;
    workspace_->set(cudss::solve_mode(is_adjoint && job_.symmetry == Symmetry::none, is_complex(b.dtype)));
    for (Index first = 0; first < b.cols; first += step) {
      workspace_->run(cudss::substitute, matrix_, part_of(b, {0, b.rows, 1}, {first, step, 1}),
                      part_of(x, {0, x.rows, 1}, {first, step, 1}));
    }
    workspace_->set(cudss::solve_mode(false, false));
    is_reusable_ = true;
  }

  double log_determinant() override {
    const auto log_of = [&](cudss::Datum datum, DType dtype) {
      const AnyVector values = unset_vector(dtype, job_.matrix->rows);
      workspace_->get(datum, values.state()->data, job_.matrix->rows * size_of(dtype));
      return log_of_product(values);
    };
    const double pivots = log_of(cudss::pivots, job_.matrix->dtype());
    if (job_.pivoting == Pivoting::matched)
      return pivots - log_of(cudss::row_scales, DType::f64) - log_of(cudss::col_scales, DType::f64);
    return job_.symmetry == Symmetry::definite ? 2 * pivots : pivots;
  }

  Index negative_pivots() override {
    const AnyVector pivots = unset_vector(job_.matrix->dtype(), job_.matrix->rows);
    workspace_->get(cudss::pivots, pivots.state()->data, job_.matrix->rows * size_of(pivots.dtype()));
    return static_cast<Index>(reduced(ReduceOp::sum, where(real(pivots) < 0.0, 1.0, 0.0)));
  }

 private:
  FactorJob job_;
  std::shared_ptr<PatternAnalysis> analysis_;
  PatternAnalysis::Key key_;
  CudssObject matrix_;
  std::shared_ptr<CudssWorkspace> workspace_;
  bool is_reusable_ = false;  // After a failure, the workspace's state is unknown.
};

FactorsPtr cudss_factors(const FactorJob& job) {
  auto factors = std::make_unique<CudssFactors>(job);
  return factors->factor() ? std::move(factors) : nullptr;
}

// cuDSS 1.0's global pivoting isn't offered, since its factors can't be transposed.
constexpr std::array cudss_variants{FactorVariant{Pivoting::diagonal, Symmetry::definite},
                                    FactorVariant{Pivoting::diagonal, Symmetry::hermitian},
                                    FactorVariant{Pivoting::diagonal, Symmetry::complex_symmetric},
                                    FactorVariant{Pivoting::diagonal, Symmetry::none},
                                    FactorVariant{Pivoting::matched, Symmetry::none}};

}  // namespace

constinit const Factoriser cudss_factoriser{
    .factor = cudss_factors,
    .is_on_host = false,
    .is_dense = false,
    .variants = cudss_variants,
    // The speeds are an H100's. A mesh's factors outgrow its memory before they reach `most_operations`.
    .costs = {.operations_per_second = 9e12,
              .seconds_per_entry = 2.5e-8,
              .solve_seconds_per_entry = 1e-10,
              .most_operations = 2e14},
    .is_available = [] { return current_device().is_cuda() && cudss::library() != nullptr; },
    .how_to_install = cudss::how_to_install,
    .falls_back_to_host = true,
};

}  // namespace lacuna::detail

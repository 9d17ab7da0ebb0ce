// Arrays that come and go through DLPack. They already have one of Lacuna's types, or 32- or 64-bit indices.
#include <bit>

#include "python/term.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::python {
namespace {

using Foreign = nb::ndarray<nb::ro>;
using ForeignList = nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig>;

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = is_complex(dtype) ? Code::Complex : dtype == DType::bf16 ? Code::Bfloat : Code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

/// NumPy can't export bfloat16, so its bits come as unsigned integers.
DType scalar_type_of(nb::dlpack::dtype given) {
  if (given == nb::dtype<std::uint16_t>()) return DType::bf16;
  for (const DType dtype : all_dtypes) {
    if (given == dlpack_type(dtype)) return dtype;
  }
  fail<Error>("the values must be floats of up to 64 bits, or complex numbers of up to 128");
}

IndexArray indices_in(const ForeignList& list) {
  IndexArray indices;
  indices.data = list.data();
  indices.size = static_cast<Index>(list.size());
  indices.wide = list.dtype() == nb::dtype<std::int64_t>();
  if (!indices.wide && list.dtype() != nb::dtype<std::int32_t>())
    fail<Error>("indices must have 32 or 64 bits");
  return indices;
}

template <class Owner>
void keep_alive_with(BufferPtr& buffer, Owner owner) {
  const auto both = std::make_shared<std::pair<BufferPtr, Owner>>(buffer, std::move(owner));
  buffer = BufferPtr(both, both->first.get());
}

Term held_outside(Term term) {
  ++term.sources.front()->outside_holders;
  return term;
}

/// It is shared if it is on a GPU. On the host it must be contiguous by rows, and is copied.
Term dense_from(const Foreign& array) {
  const DType dtype = scalar_type_of(array.dtype());
  const bool is_vector = array.ndim() == 1;
  const auto rows = static_cast<Index>(array.shape(0));
  const auto cols = static_cast<Index>(is_vector ? 1 : array.shape(1));
  const Kind kind = is_vector ? Kind::vector : Kind::matrix;
  Device& device = current_device();
  if (array.device_type() == nb::device::cpu::value || array.size() == 0)
    return term_of(kind,
                   dense_copied(device, dtype, rows, cols, Layout::row_major, {array.data(), rows * cols}));
  const Layout layout =
      !is_vector && array.stride(0) < array.stride(1) ? Layout::col_major : Layout::row_major;
  const DensePtr shared = dense_wrapped(device, dtype, array.data(), rows, cols, layout, 0);
  if (rows > 1) shared->row_stride = array.stride(0);
  if (cols > 1) shared->col_stride = array.stride(1);
  keep_alive_with(shared->buffer, array);
  return held_outside(term_of(kind, shared));
}

Term sparse_from(const std::string& format, Index rows, Index cols, const ForeignList& major,
                 const ForeignList& minor, const ForeignList& values) {
  const SparseInput input{scalar_type_of(values.dtype()),
                          rows,
                          cols,
                          indices_in(major),
                          indices_in(minor),
                          {values.data(), static_cast<Index>(values.size())},
                          IndexBase::zero};
  Device& device = current_device();
  if (format != "shared csr")
    return term_of((format == "csr"   ? sparse_from_csr
                    : format == "csc" ? sparse_from_csc
                                      : sparse_from_triplets)(device, input));
  const SparsePtr shared = sparse_wrapped(device, input);
  keep_alive_with(shared->values->buffer, std::array{major, minor, values});
  return held_outside(term_of(shared));
}

template <class Owner>
nb::capsule capsule_of(Owner owner) {
  return {new Owner(std::move(owner)), [](void* held) noexcept { delete static_cast<Owner*>(held); }};
}

/// An array that another library may borrow.
struct Memory {
  BufferPtr buffer;
  void* data;
  std::vector<std::size_t> shape;
  std::vector<std::int64_t> strides;
  nb::dlpack::dtype type;
  StoragePtr source = std::make_shared<Storage>();
};

/// It lasts for as long as the borrower holds the memory, and so does its token.
class Loan {
 public:
  Loan(Memory memory, nb::object token) : memory_(std::move(memory)), token_(std::move(token)) {
    ++memory_.source->outside_holders;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { --memory_.source->outside_holders; }

 private:
  Memory memory_;
  nb::object token_;
};

nb::ndarray<nb::array_api> lent(const Memory& memory, nb::object token) {
  const Device& device = memory.buffer->device();
  return {memory.data,
          memory.shape.size(),
          memory.shape.data(),
          capsule_of(std::make_unique<Loan>(memory, std::move(token))),
          memory.strides.data(),
          memory.type,
          device.is_cuda() ? nb::device::cuda::value : nb::device::cpu::value,
          greater(device.ordinal(), 0)};
}

Memory memory_of(const Term& array) {
  const DenseState& state = *dense_of(array);
  std::vector shape{static_cast<std::size_t>(state.rows), static_cast<std::size_t>(state.cols)};
  if (array.expression.kind() == Kind::vector) shape.pop_back();
  if (const SparsePtr matrix = owner_of(array)) lent_arrays(matrix, true);
  return {state.buffer ? state.buffer : current_device().borrow(nullptr),
          lent_data(state),
          shape,
          {state.row_stride, state.col_stride},
          dlpack_type(state.dtype),
          array.sources.front()};
}

/// A copy of a mask as booleans. No statement writes bytes, so each is the lowest byte of a float.
Memory booleans_of(const Term& mask) {
  static_assert(std::endian::native == std::endian::little);
  constexpr double lowest_byte_one = 1 + 0x1p-23;
  Memory memory = memory_of(evaluated(Term{lowest_byte_one * in_type(mask, DType::f32)}));
  memory.type = nb::dtype<bool>();
  for (std::int64_t& stride : memory.strides) stride *= size_of(DType::f32);
  return memory;
}

/// The index arrays are copies, since other matrices may share the pattern.
std::tuple<Memory, Memory, Term> exported_csr(const Term& matrix) {
  const CsrView csr = matrix.sparse->pattern->csr;
  const Index offset_bytes = csr.offsets.wide ? 8 : 4;
  BufferPtr offsets;
  BufferPtr columns;
  const DensePtr values = dense_shape(matrix.expression.dtype(), 0, 1);
  {
    const GilRelease released;
    Device& device = current_device();
    const QueueLock lock(queues_of(device, *matrix.sparse));
    offsets = device.allocate(csr.rows + 1, offset_bytes);
    columns = device.allocate(csr.nnz, 4);
    device.copy(offsets->data(), csr.offsets.data, (csr.rows + 1) * offset_bytes);
    device.copy(columns->data(), csr.columns, csr.nnz * 4);
    assign_to(values, AnyVector(matrix.sparse->values));
  }
  return {
      Memory{offsets,
             offsets->data(),
             {static_cast<std::size_t>(csr.rows + 1)},
             {1},
             csr.offsets.wide ? nb::dtype<std::int64_t>() : nb::dtype<std::int32_t>()},
      Memory{columns, columns->data(), {static_cast<std::size_t>(csr.nnz)}, {1}, nb::dtype<std::int32_t>()},
      term_of(Kind::vector, values)};
}

std::pair<HostList, HostList> host_indices(const Term& matrix) {
  HostIndices indices = [&] {
    const GilRelease released;
    return csr_indices(*matrix.sparse);
  }();
  return {numpy_list(std::move(indices.major)), numpy_list(std::move(indices.minor))};
}

}  // namespace

HostList numpy_list(std::vector<Index> numbers) {
  const auto held = std::make_shared<std::vector<Index>>(std::move(numbers));
  return {held->data(), {held->size()}, capsule_of(held)};
}

void bind_arrays(nb::module_& module) {
  module.def("dense_from", dense_from, Unlocked());
  module.def("sparse_from", sparse_from, Unlocked());
  module.def(
      "read_into",
      [](const Term& array, const nb::ndarray<nb::c_contig, nb::device::cpu>& host) {
        read_dense(*array.dense, Layout::row_major, host.data());
      },
      Unlocked());
  nb::class_<Memory>(module, "Memory").def("lent", lent);
  module.def("memory_of", memory_of, Unlocked());
  module.def("booleans_of", booleans_of, Unlocked());
  module.def("exported_csr", exported_csr);
  module.def("host_indices", host_indices);
}

}  // namespace lacuna::detail::python

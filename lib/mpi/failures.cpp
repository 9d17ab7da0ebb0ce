// Carries an exception from one rank to all.
#include "base/message.hpp"
#include "mpi/communicator.hpp"
#include "storage/observer.hpp"

namespace lacuna::detail {
namespace {

/// It isn't an Error, so that nothing catches it before the together() that it belongs to.
struct AgreedFailure {
  std::exception_ptr error;
};

enum class ErrorKind : std::uint8_t {
  foreign,
  plain,
  shape,
  index,
  parse,
  write,
  singular,
  convergence,
  memory,
  device
};

struct ErrorRecord {
  ErrorKind kind = ErrorKind::foreign;
  Index block = 0;
  double residual = 0;
};

template <class E>
bool is_of_type(const std::exception& error) {
  return dynamic_cast<const E*>(&error) != nullptr;
}

ErrorRecord record_of(const std::exception& error) {
  if (const auto* singular = dynamic_cast<const SingularError*>(&error))
    return {ErrorKind::singular, singular->block()};
  if (const auto* slow = dynamic_cast<const ConvergenceError*>(&error))
    return {ErrorKind::convergence, 0, slow->residual()};
  if (is_of_type<ShapeError>(error)) return {ErrorKind::shape};
  if (is_of_type<IndexError>(error)) return {ErrorKind::index};
  if (is_of_type<ParseError>(error)) return {ErrorKind::parse};
  if (is_of_type<WriteError>(error)) return {ErrorKind::write};
  if (is_of_type<OutOfMemory>(error) || is_of_type<std::bad_alloc>(error)) return {ErrorKind::memory};
  if (is_of_type<DeviceError>(error)) return {ErrorKind::device};
  return {is_of_type<Error>(error) ? ErrorKind::plain : ErrorKind::foreign};
}

std::string packed_error(const std::exception_ptr& thrown) {
  std::string message;
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    pack(message, record_of(error));
    return message + error.what();
  } catch (...) {
    pack(message, ErrorRecord{});
    return message + "something was thrown that isn't a std::exception";
  }
}

std::exception_ptr error_from(const ErrorRecord& record, const std::string& message) {
  switch (record.kind) {
    case ErrorKind::shape:
      return std::make_exception_ptr(ShapeError(message));
    case ErrorKind::index:
      return std::make_exception_ptr(IndexError(message));
    case ErrorKind::parse:
      return std::make_exception_ptr(ParseError(message));
    case ErrorKind::write:
      return std::make_exception_ptr(WriteError(message));
    case ErrorKind::singular:
      return std::make_exception_ptr(SingularError(message, record.block));
    case ErrorKind::convergence:
      return std::make_exception_ptr(ConvergenceError(message, record.residual));
    case ErrorKind::memory:
      return std::make_exception_ptr(OutOfMemory(message));
    case ErrorKind::device:
      return std::make_exception_ptr(DeviceError(message));
    default:
      return std::make_exception_ptr(Error(message));
  }
}

}  // namespace

std::exception_ptr Communicator::first_failure(const std::exception_ptr& own) {
  std::array parts{RankPart{ReduceOp::min, own ? rank_ : size_}, RankPart{ReduceOp::sum, own ? 1 : 0}};
  combine_unasked(parts);
  const auto first = static_cast<int>(parts[0].value.real());
  if (first == size_) return nullptr;
  std::string message = first == rank_ ? packed_error(own) : "";
  broadcast_unasked(message, first);
  std::string_view rest = message;
  const auto record = unpack<ErrorRecord>(rest);
  if (own && record.kind == ErrorKind::foreign) return own;
  return error_from(record, text(parts[1].value.real() < size_ ? text("on rank ", first, ": ") : "", rest));
}

void Communicator::agree() {
  if (depth_ == 0) return;
  if (std::exception_ptr error = first_failure(nullptr)) throw AgreedFailure{std::move(error)};
}

void Communicator::together(const std::function<void()>& work) {
  require_unobserved("work across MPI ranks");
  agree();
  std::exception_ptr own;
  ++depth_;
  try {
    work();
  } catch (const AgreedFailure& failure) {
    --depth_;
    std::rethrow_exception(failure.error);
  } catch (...) {
    own = std::current_exception();
  }
  --depth_;
  if (const std::exception_ptr error = first_failure(own)) std::rethrow_exception(error);
}

}  // namespace lacuna::detail

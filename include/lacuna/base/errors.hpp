#pragma once

#include <stdexcept>
#include <string>

#include "lacuna/base/config.hpp"

namespace lacuna {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Sizes that are negative, too large, or don't fit each other.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// An index outside its range, or index arrays that don't describe a matrix.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// A file that can't be read. The message has its name, the line and the cause.
class ParseError : public Error {
 public:
  using Error::Error;
};

/// A file or stream that can't be written. A file that was there is unchanged.
class WriteError : public Error {
 public:
  using Error::Error;
};

class SingularError : public Error {
 public:
  SingularError(const std::string& message, Index block) : Error(message), block_(block) {}

  /// The first block that is singular or not finite; 0 for a matrix that isn't block-diagonal.
  Index block() const noexcept { return block_; }

 private:
  Index block_;
};

class ConvergenceError : public Error {
 public:
  ConvergenceError(const std::string& message, double residual) : Error(message), residual_(residual) {}

  /// norm(b - A*x) / norm(b) for the x that was reached.
  double residual() const noexcept { return residual_; }

 private:
  double residual_;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A CUDA or vendor-library failure, or a request that the current context can't serve.
class DeviceError : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// An operation would make a sparse matrix dense. It has its own type so that Python can give its own advice.
class FillInError : public Error {
 public:
  using Error::Error;
};

}  // namespace detail
}  // namespace lacuna

#pragma once

#include "device/for_each.hpp"
#include "solve/krylov/krylov.hpp"

namespace lacuna::detail {

template <class State, class F>
struct UpdateState {
  State* state;
  F update;
  LACUNA_HD void operator()(Index /*only*/) const { update(*state); }
};

template <class State>
struct ResetState {
  Control control;
  LACUNA_HD void operator()(State& state) const {
    state = {};
    static_cast<Control&>(state) = control;
  }
};

/// The number at an address in a buffer, as an operand.
inline DensePtr scalar_at(const BufferPtr& buffer, void* address, DType dtype) {
  return std::make_shared<DenseState>(
      DenseState{buffer, address, 1, 1, 1, 1, dtype, Layout::row_major, true});
}

/// A method's State, on the device. One thread updates it between the passes over vectors.
template <class State>
class DeviceScalars {
 public:
  explicit DeviceScalars(DType dtype)
      : dtype_(dtype), memory_(filled_with_bytes<State>(current_device(), 1, 0)) {}

  State* data() const { return memory_.data(); }

  /// Where a reduction is to go.
  DensePtr operator[](WideComplex State::*member) const {
    return scalar_at(memory_.buffer, &(data()->*member), DType::c128);
  }
  AnyExpression operator[](VectorFactor State::*member) const {
    return {Kind::scalar, scalar_at(memory_.buffer, &(data()->*member), dtype_)};
  }

  template <class F>
  void update(F function) const {
    Device& device = memory_.buffer->device();
    device.submit([&device, work = UpdateState<State, F>{data(), function}] { for_each(device, 1, work); });
  }

  void reset(const Control& control) const { update(ResetState<State>{control}); }

 private:
  DType dtype_;
  Array<State> memory_;
};

}  // namespace lacuna::detail

#pragma once

#include "lacuna/base/scalar_types.hpp"
#include "lacuna/kernels/operation.hpp"

// A formula of built-in functions, as a program for a machine with an accumulator and a stack. A value
// that is used again is kept in a register.
namespace lacuna::detail {

/// Op::leaf loads an input into the accumulator. Any other replaces the accumulator by its function.
struct alignas(8) Instruction {
  static constexpr std::uint8_t from_stack = 255;
  static constexpr std::uint8_t first_register = 128;

  Op op = Op::leaf;
  DType type = DType::f64;  // In which it is computed.
  std::uint8_t arity = 1;
  std::uint8_t position = 0;  // The accumulator's position among the operands.
  bool pushes = false;        // A leaf saves the accumulator first.
  // The other operands in order, or a leaf's own: an input's number, a register, or from_stack.
  std::uint8_t others[2] = {};
  std::uint8_t keeps = 0;  // The register that gets the result, if any.
};

/// The limits keep a kernel's arguments under 2 kB. A larger formula is cut into several.
struct Instructions {
  static constexpr int most_functions = 40;
  static constexpr int most_inputs = 24;
  static constexpr int capacity = 2 * most_functions;
  static constexpr int most_depth = 8;
  static constexpr int most_registers = 8;

  int count = 0;
  Instruction list[capacity];

  void add(const Instruction& instruction) { list[count++] = instruction; }

  /// One function of the inputs from 0 on.
  static Instructions of(Op op, DType type, int arity) {
    Instructions program;
    program.add({});
    program.add({op, type, static_cast<std::uint8_t>(arity), 0, false, {1, 2}});
    return program;
  }
};

}  // namespace lacuna::detail

#include "backend/cpu/formula.hpp"

#include <algorithm>

#include "backend/computed_inputs.hpp"

namespace lacuna::detail {
namespace {

TileValues computed(const ComputedInput& input, const Tile& tile, TileRoom& room) {
  dispatch(input.dtype, [&]<class T>(T) {
    for (Index i = 0; i < tile.size(); ++i) reinterpret_cast<T*>(&room)[i] = convert<T>(input(tile.at(i)));
  });
  return {&room, input.dtype};
}

}  // namespace

TileValues TileFormula::fetch(int source, const Tile& tile, TileRoom& room) {
  if (source == Instruction::from_stack) return stack_[--depth_];
  if (source >= Instruction::first_register) return registers_[source - Instruction::first_register];
  if (source == function_.product_input) return {products_, function_.compute_type};
  const MapInput& input = function_.inputs[source];
  if (input.array.data != nullptr) return read(input.array, input.dtype, tile, room);
  if (function_.computed) {
    for (const BoundInput& bound : *function_.computed) {
      if (bound.input.number == source) return computed(bound.input, tile, room);
    }
  }
  return {&input.number.wide, DType::c128, true};
}

TileValues TileFormula::evaluate(const Tile& tile, const void* products, DType out_type, void* out) {
  const Instructions& program = function_.program;
  const Index count = tile.size();
  products_ = products;
  depth_ = 0;
  for (int number = 0; number < program.count; ++number) {
    const Instruction& next = program.list[number];
    if (next.op == Op::leaf) {
      if (next.pushes) ++depth_;
      stack_[depth_] = fetch(next.others[0], tile, stack_rooms_[depth_]);
      continue;
    }
    TileValues values[3] = {stack_[depth_]};
    for (int k = next.arity - 1; k > 0; --k) values[k] = fetch(next.others[k - 1], tile, fetched_[k - 1]);
    std::rotate(values, values + 1, values + next.position + 1);
    const void* operands[3];
    for (int k = 0; k < 3; ++k)
      operands[k] = k < next.arity ? as_type(next.type, values[k], count, converted_[k]) : operands[0];
    const bool is_final = number + 1 == program.count && out != nullptr && next.type == out_type;
    const int kept = next.keeps - Instruction::first_register;
    void* result = is_final ? out : next.keeps != 0 ? &register_rooms_[kept] : &stack_rooms_[depth_];
    simd().apply(next.op, next.type, operands, count, result);
    stack_[depth_] = {result, next.type};
    if (next.keeps != 0) registers_[kept] = stack_[depth_];
  }
  return stack_[depth_];
}

}  // namespace lacuna::detail

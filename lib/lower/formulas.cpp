// Lowers the element-wise top of a statement to one program for the interpreter.
#include <algorithm>

#include <map>

#include "lower/rules.hpp"

namespace lacuna::detail {
namespace {

/// Whether the node is the destination times the host number 0, which is replaced by that 0.
bool is_cleared_destination(const ProgramBuilder& builder, const TreeNode& node) {
  const Tree& tree = builder.tree();
  if (node.op != Op::multiply || !is_array(node.kind) || !has_coefficient(tree, node)) return false;
  const TreeNode& factor = coefficient_of(tree, node);
  return factor.kind == Kind::number && factor.number() == 0.0 &&
         is_destination(builder, *wrapped_operand(tree, node));
}

/// A number takes the precision of what it meets.
DType least_type(const TreeNode& node) {
  return node.kind != Kind::number ? node.dtype : number_type(is_complex(node.dtype));
}

DType computing_type(const Tree& tree, const TreeNode& node) {
  DType type = node.dtype;
  for (int k = 0; k < node.arg_count && node.op != Op::cast; ++k)
    type = promote(type, least_type(tree.arg(node, k)));
  return type;
}

/// Adds nodes to the formula breadth first, while they are sure to fit its limits. The remaining nodes become
/// its inputs.
class FormulaWriter {
 public:
  FormulaWriter(const ProgramBuilder& builder, const TreeNode& top)
      : builder_(builder), tree_(builder.tree()) {
    take(top);
    for (std::size_t next = 0; next < taken_.size(); ++next) {
      const TreeNode& node = *taken_[next];
      for (int k = 0; k < node.arg_count; ++k) {
        const TreeNode& operand = tree_.arg(node, k);
        ++uses_seen_[&operand];
        if (joins_formula_of(tree_, operand, node) && !is_cleared_destination(builder, operand) &&
            has_all_uses(operand) && has_room(operand))
          take(operand);
      }
    }
    write(top, 0);
  }

  Instructions program;
  std::vector<const TreeNode*> inputs;
  DType widest = DType::f32;

  /// If not, another kernel needs its value too, so it is stored.
  bool has_all_uses(const TreeNode& node) const {
    return !is_shared(tree_, node) || uses_seen_.at(&node) == node.uses;
  }

 private:
  bool is_taken(const TreeNode& node) const { return std::ranges::find(taken_, &node) != taken_.end(); }

  bool has_room(const TreeNode& node) const {
    return !is_taken(node) && std::ssize(taken_) < Instructions::most_functions &&
           inputs_left_ >= node.arg_count - 1 && (node.uses == 1 || registers_left_ > 0);
  }

  void take(const TreeNode& node) {
    taken_.push_back(&node);
    inputs_left_ -= node.arg_count - 1;
    if (node.uses > 1 && taken_.size() > 1) --registers_left_;
  }

  std::uint8_t input_for(const TreeNode& given) {
    const TreeNode& node = is_cleared_destination(builder_, given) ? coefficient_of(tree_, given) : given;
    widest = promote(widest, least_type(node));
    const auto number = std::ranges::find(inputs, &node) - inputs.begin();
    if (number == std::ssize(inputs)) inputs.push_back(&node);
    return static_cast<std::uint8_t>(number);
  }

  /// Leaves the node's value in the accumulator. `depth` earlier values are still needed, and the last of
  /// them is in the accumulator now.
  void write(const TreeNode& node, int depth) {
    Instruction own{node.op, computing_type(tree_, node), static_cast<std::uint8_t>(node.arg_count)};
    std::array<std::uint8_t, 3> sources{};
    int computed = 0;
    for (int k = 0; k < node.arg_count; ++k) {
      const TreeNode& operand = tree_.arg(node, k);
      if (const auto kept = registers_.find(&operand); kept != registers_.end()) {
        sources.at(k) = kept->second;
      } else if (is_taken(operand) && depth + computed <= Instructions::most_depth) {
        write(operand, depth + computed++);
        own.position = static_cast<std::uint8_t>(k);
        sources.at(k) = Instruction::from_stack;
      } else {
        sources.at(k) = input_for(operand);
      }
    }
    if (computed == 0) program.add({.pushes = depth > 0, .others = {sources[0]}});
    for (int k = 0, other = 0; k < node.arg_count; ++k) {
      if (k != own.position) own.others[other++] = sources.at(k);
    }
    widest = promote(widest, own.type);
    if (node.uses > 1 && &node != taken_.front()) {
      own.keeps = static_cast<std::uint8_t>(Instruction::first_register + registers_.size());
      registers_.emplace(&node, own.keeps);
    }
    program.add(own);
  }

  const ProgramBuilder& builder_;
  const Tree& tree_;
  std::vector<const TreeNode*> taken_;
  std::map<const TreeNode*, int> uses_seen_;
  std::map<const TreeNode*, std::uint8_t> registers_;
  int registers_left_ = Instructions::most_registers;
  int inputs_left_ = Instructions::most_inputs - 1;
};

/// The product that is all of the node, if a traversal can supply it. Otherwise the node's value.
std::variant<Product, DenseRef> product_or_value(ProgramBuilder& builder, const TreeNode& node,
                                                 std::optional<DType> matrix_type) {
  Sum sum{{}, terms_of(builder, node)};
  auto* product = sum.terms.size() == 1 ? std::get_if<Product>(&sum.terms.front()) : nullptr;
  if (product != nullptr && product->is_spmv() &&
      product->facts.dtype == matrix_type.value_or(product->facts.dtype))
    return std::move(*product);
  return value_of(builder, std::move(sum), node.dtype, node.rows, 1);
}

void add_product(Map& map, Product product) {
  map.product = std::move(product);
  map.product_input = static_cast<int>(map.operands.size());
  map.operands.push_back({.is_product = true});
}

void add_operand(ProgramBuilder& builder, Map& map, const TreeNode& node, bool may_fuse,
                 std::optional<DType> matrix_type = {}) {
  if (!is_array(node.kind)) return map.operands.push_back(coefficient_operand(builder, node));
  if (!may_fuse || node.op == Op::leaf) return map.operands.push_back({as_stored(builder, node)});
  auto found = product_or_value(builder, node, matrix_type);
  if (const auto* value = std::get_if<DenseRef>(&found)) return map.operands.push_back({*value});
  add_product(map, std::move(std::get<Product>(found)));
}

/// A semiring's traversal has room for no more than a brief formula in one type, whose result is only stored.
bool suits_semiring_traversal(const FormulaWriter& writer, const Output& output) {
  const DType type = writer.widest;
  const auto is_plain = [&](const Instruction& next) {
    return next.op == Op::leaf || (is_brief(next.op) && next.type == type);
  };
  const auto has_type = [&](const TreeNode* input) {
    return input->kind == Kind::number || input->dtype == type;
  };
  return output.reduce == ReduceOp::none && output.array->dtype == type &&
         std::ranges::all_of(std::span(writer.program.list, writer.program.count), is_plain) &&
         std::ranges::all_of(writer.inputs, has_type);
}

/// Threads that each walk a row are slower than a traversal and a second pass.
bool is_computed(const ProgramBuilder& builder, const TreeNode& node) {
  return can_feed_a_formula(node) && !has_semiring_traversal(builder, node);
}

MapOperand computed_operand(ProgramBuilder& builder, const TreeNode& node) {
  return {{},
          -1,
          false,
          (node.op == Op::row_reduction      ? computed_row_reduction
           : node.op == Op::semiring_product ? computed_semiring_product
                                             : computed_generator)(builder, node)};
}

}  // namespace

bool is_formula(const Tree& tree, const TreeNode& node) {
  if (!is_elementwise(node.op) || node.op == Op::functor) return false;
  for (int k = 0; k < node.arg_count; ++k) {
    if (tree.arg(node, k).kind == Kind::sparse) return false;
  }
  return true;
}

bool joins_formula_of(const Tree& tree, const TreeNode& node, const TreeNode& parent) {
  return is_formula(tree, node) && is_array(node.kind) == is_array(parent.kind);
}

bool can_feed_a_formula(const TreeNode& node) {
  return node.op == Op::generated_vector || node.op == Op::generated_matrix || node.op == Op::row_reduction ||
         is_builtin_semiring_product(node);
}

bool has_nonlinear_top(const Tree& tree, const TreeNode& node) {
  if (!is_formula(tree, node)) return false;
  if (node.op == Op::cast ? node.dtype != tree.arg(node, 0).dtype
                          : !is_linear(node.op) || node.op == Op::divide)
    return true;
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& operand = tree.arg(node, k);
    if (is_array(operand.kind) && (is_shared(tree, operand) || has_nonlinear_top(tree, operand))) return true;
  }
  return false;
}

bool is_pointwise_on_operands(const Tree& tree, const TreeNode& node) {
  if (!is_formula(tree, node) || !is_array(node.kind)) return false;
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& operand = tree.arg(node, k);
    if (!is_stored(tree, operand) && !can_feed_a_formula(operand) && !is_pointwise_on_operands(tree, operand))
      return false;
  }
  return true;
}

void formula_into(ProgramBuilder& builder, const TreeNode& node, Output output) {
  FormulaWriter writer(builder, node);
  Map map{std::move(output), node.op};
  map.program = writer.program;
  // One traversal supplies one input, and leaves no room for computed ones.
  const auto can_be_traversed = [&](const TreeNode* input) {
    if (input->uses > 1 && input->arg_count > 0 && !writer.has_all_uses(*input)) return false;
    if (has_semiring_traversal(builder, *input)) return suits_semiring_traversal(writer, map.output);
    return input->op == Op::product && input->kind == Kind::vector && input->dtype == writer.widest &&
           promote(writer.widest, map.output.array->dtype) == writer.widest;
  };
  int room = std::ranges::any_of(writer.inputs, can_be_traversed) ? 0 : ComputedInput::capacity;
  for (const TreeNode* next : writer.inputs) {
    const TreeNode& input = *next;
    const bool may_fuse = !map.product && can_be_traversed(next);
    if (may_fuse && input.op == Op::semiring_product) {
      add_product(map, semiring_traversal(builder, input));
    } else if (is_computed(builder, input) && room-- > 0) {
      map.operands.push_back(computed_operand(builder, input));
    } else {
      add_operand(builder, map, input, may_fuse);
    }
  }
  builder.emit(std::move(map));
}

void computed_into(ProgramBuilder& builder, const TreeNode& node, Output output) {
  builder.emit(Map{std::move(output),
                   Op::cast,
                   {is_computed(builder, node) ? computed_operand(builder, node)
                                               : MapOperand{dense_value(builder, node)}}});
}

void function_into(ProgramBuilder& builder, const TreeNode& node, Output output) {
  Map map = map_of(builder, node, std::move(output));
  const CompiledMap* compiled = node.op == Op::functor ? node.held<CompiledMapPtr>().get() : nullptr;
  for (int k = 0; k < node.arg_count; ++k) {
    if (map.product && &builder.arg(node, k) == &builder.arg(node, map.product_input)) {
      map.operands.push_back({.is_product = true});
      continue;
    }
    add_operand(builder, map, builder.arg(node, k), compiled != nullptr && k == compiled->product_input,
                compiled != nullptr ? compiled->matrix_type : DType{});
  }
  builder.emit(std::move(map));
}

}  // namespace lacuna::detail

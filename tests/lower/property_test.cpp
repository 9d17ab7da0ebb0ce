// Random statements against dense Eigen. They are built at run time, as the typed operators would describe
// them, so that thousands of shapes cost no compile time. LACUNA_TEST_SEEDS sets how many there are.
#include <cstdlib>
#include <numeric>
#include <random>

#include "dynamic/statements.hpp"
#include "lacuna/base/payloads.hpp"
#include "storage/dense.hpp"
#include "support/support.hpp"

namespace {

using namespace la::detail;  // NOLINT(google-build-using-namespace)
using la::Index;

struct Sample {
  AnyExpression value;
  Reference expected;
  std::string text;
};

/// Elements are small integers, so every type is exact until results grow large.
class StatementSource {
 public:
  explicit StatementSource(unsigned seed) : random_(seed), dtype_(static_cast<DType>(seed % 4)) {}

  boost::test_tools::assertion_result check_statement() {
    const Kind kind = one_of({Kind::vector, Kind::matrix, Kind::sparse});
    const Index rows = size();
    const Index cols = kind == Kind::vector ? 1 : size();
    const Sample destination = leaf(kind, rows, cols, dtype_);
    const DensePtr dense = last_dense_;
    const SparsePtr sparse = last_sparse_;
    aliases_.push_back(destination);
    const Sample source = make(kind == Kind::matrix && chance(0.1) ? Kind::sparse : kind, rows, cols,
                               static_cast<int>(1 + below(3)));
    const TreeOf tree(source.value);
    kind == Kind::sparse ? evaluate(tree, sparse) : evaluate(tree, dense);

    const TreeOf result(destination.value);
    const DensePtr wide = dense_shape(DType::c128, 0, 0, la::Layout::col_major);
    evaluate(result, wide);
    Reference actual(rows, cols);
    read_dense(*wide, la::Layout::col_major, actual.data());
    auto verdict = close(actual, source.expected, real_of(dtype_) == DType::f32 ? 1e-4 : 1e-12);
    verdict.message() << " in " << destination.text << " = " << source.text;
    return verdict;
  }

 private:
  Index below(Index end) { return static_cast<Index>(random_() % end); }
  bool chance(double share) { return static_cast<double>(below(1000)) < 1000 * share; }
  Index size() { return chance(0.08) ? 0 : one_of<Index>({1, 2, 4, 4, 6, 6, 6, 35}); }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  Reference integers(Index rows, Index cols, DType dtype, double density) {
    const auto part = [&] { return static_cast<double>(below(5) - 2); };
    Reference values(rows, cols);
    for (Number& value : values.reshaped())
      value = chance(density) ? Number{part(), is_complex(dtype) ? part() : 0} : Number{};
    return values;
  }

  static DensePtr stored(const Reference& values, DType dtype, la::Layout layout) {
    return dispatch(dtype,
                    [&]<class T>(T) { return state_of(Of<TypeFor<dtype_of<T>>>::matrix(values, layout)); });
  }

  /// Part of a new array, or of one that other operands and the destination may overlap.
  Sample view(Kind kind, Index rows, Index cols, DType dtype) {
    constexpr Index side = 72;
    if (!shared_)
      shared_ =
          stored(shared_values_ = integers(side, side, dtype_, 1), dtype_, one_of({layouts[0], layouts[1]}));
    const auto line = [&](Index count) {
      const Index step = one_of<Index>({1, 1, 1, 2, -1});
      return Range{below(3) + (step < 0 ? count : 0), count, step};
    };
    const Range down = line(rows);
    const Range across = line(cols);
    const Reference whole = dtype == dtype_ ? shared_values_ : integers(side, side, dtype, 1);
    last_dense_ = std::make_shared<DenseState>(
        part_of(dtype == dtype_ ? *shared_ : *stored(whole, dtype, shared_->layout), down, across));
    return {{kind, last_dense_}, whole(indices(down), indices(across)), "view"};
  }

  static std::vector<Index> indices(Range range) {
    std::vector<Index> all(range.count);
    for (Index i = 0; i < range.count; ++i) all[i] = range.first + i * range.step;
    return all;
  }

  Sample leaf(Kind kind, Index rows, Index cols, DType dtype) {
    if (kind != Kind::sparse && rows <= 35 && cols <= 35 && chance(0.4)) return view(kind, rows, cols, dtype);
    const Reference values =
        integers(rows, cols, dtype, kind == Kind::sparse ? one_of({0.0, 0.1, 0.4, 1.0}) : 1);
    if (kind != Kind::sparse)
      return {{kind, last_dense_ = stored(values, dtype, one_of({layouts[0], layouts[1]}))},
              values,
              kind == Kind::vector ? "v" : "D"};
    last_sparse_ =
        dispatch(dtype, [&]<class T>(T) { return state_of(Of<TypeFor<dtype_of<T>>>::sparse(values)); });
    if (chance(0.5)) set_format(device(), last_sparse_, formats.at(below(3)));
    return {last_sparse_, values, "A"};
  }

  Sample operand(Kind kind, Index rows, Index cols) {
    for (const Sample& known : aliases_) {
      if (known.value.kind() == kind && known.expected.rows() == rows && known.expected.cols() == cols &&
          chance(0.4))
        return {known.value, known.expected, known.text + "'"};
    }
    aliases_.push_back(leaf(kind, rows, cols, chance(0.8) ? dtype_ : one_of({real_of(dtype_), DType::f32})));
    return aliases_.back();
  }

  static Sample node(const char* name, Op op, const std::vector<Sample>& args, const Reference& expected,
                     Payload payload = {}) {
    std::vector<AnyExpression> values;
    std::string text;
    for (const Sample& arg : args) {
      values.push_back(arg.value);
      text += (text.empty() ? "" : ", ") + arg.text;
    }
    return {{op, values, std::move(payload)}, expected, name + ("(" + text + ")")};
  }

  std::pair<Selection, std::vector<Index>> selection(Index count, Index extent) {
    if (count <= extent && chance(0.5)) {
      const Range range = chance(0.5) ? Range{extent - count, count, 1} : Range{count - 1, count, -1};
      return {{false, range, {}}, indices(range)};
    }
    std::vector<Index> list(count);
    for (Index& index : list) index = below(extent);
    return {selection_of(la::Selector(list)), list};
  }

  Sample scaled_by_number(const Sample& e) {
    const Reference number = integers(1, 1, dtype_, 0.9);
    const Sample factor = chance(0.5)
                              ? Sample{number(0).real(), number.real().cast<Number>(), "c"}
                              : Sample{{Kind::scalar, stored(number, dtype_, layouts[0])}, number, "s"};
    return node("scale", Op::multiply, {factor, e}, factor.expected(0) * e.expected);
  }

  Sample binary(Kind kind, Index rows, Index cols, int depth) {
    const Op op = one_of({Op::add, Op::subtract, Op::multiply});
    const bool mixes = chance(0.4) && kind == (op == Op::multiply ? Kind::sparse : Kind::matrix);
    Sample a = make(kind, rows, cols, depth);
    Sample b = make(!mixes ? kind : kind == Kind::sparse ? Kind::matrix : Kind::sparse, rows, cols, depth);
    if (chance(0.5)) std::swap(a, b);
    if (op == Op::multiply) return node("hadamard", op, {a, b}, a.expected.cwiseProduct(b.expected));
    return node(op == Op::add ? "add" : "subtract", op, {a, b},
                a.expected + (op == Op::add ? 1.0 : -1.0) * b.expected);
  }

  Sample product(Kind kind, Index rows, Index cols, int depth) {
    const Index inner = chance(0.5) ? rows : size();
    const Kind left = kind == Kind::sparse ? kind : one_of({Kind::sparse, Kind::sparse, Kind::matrix});
    const Sample a = make(left, rows, inner, depth);
    const Sample b = make(left == Kind::matrix && kind == Kind::matrix && chance(0.5) ? Kind::sparse : kind,
                          inner, cols, depth);
    return node("product", Op::product, {a, b}, a.expected * b.expected);
  }

  Sample selected(Kind kind, Index rows, Index cols, int depth) {
    const Sample e =
        make(kind, greater<Index>(size(), 1), kind == Kind::vector ? 1 : greater<Index>(size(), 1), depth);
    const auto [down, row_list] = selection(rows, e.expected.rows());
    const auto [across, col_list] = selection(cols, e.expected.cols());
    return node("select", Op::select, {e}, e.expected(row_list, col_list), Selections{down, across});
  }

  Sample stacked(Kind kind, Index rows, Index cols, int depth) {
    const Sample top = make(kind, below(rows + 1), cols, depth);
    const Sample bottom = make(kind == Kind::sparse && chance(0.3) ? Kind::matrix : kind,
                               rows - top.expected.rows(), cols, depth);
    Reference both(rows, cols);
    both.topRows(top.expected.rows()) = top.expected;
    both.bottomRows(bottom.expected.rows()) = bottom.expected;
    return node("concat", Op::concat, {top, bottom}, both);
  }

  /// Operations that only this kind has.
  Sample special(Kind kind, Index rows, Index cols, int depth) {
    if (kind == Kind::vector) {
      const Sample e = make(one_of({Kind::sparse, Kind::matrix}), rows, rows, depth);
      return chance(0.5) ? node("diagonal", Op::diagonal, {e}, e.expected.diagonal())
                         : node("row_sums", Op::row_sums, {e}, e.expected.rowwise().sum());
    }
    if (kind == Kind::sparse && chance(0.5)) {
      const Sample e = make(rows == cols ? Kind::vector : one_of({Kind::sparse, Kind::matrix}), rows,
                            rows == cols ? 1 : cols, depth);
      return rows == cols ? node("diagonal_matrix", Op::diagonal_matrix, {e}, e.expected.col(0).asDiagonal())
                          : node("sparse", Op::prune, {e}, e.expected, 0.0);
    }
    const Sample e = make(kind, rows, cols, depth);
    return node("tril", Op::band, {e}, e.expected.triangularView<Eigen::Lower>(), Band{.highest = 0});
  }

  static Sample real_part(const Sample& e) {
    return {{Op::real, {e.value}}, e.expected.real().cast<Number>(), "real(" + e.text + ")"};
  }

  Sample along_lines(Index rows, int depth) {
    using Line = RowReduction::Of;
    const Sample e = real_part(make(one_of({Kind::sparse, Kind::matrix}), rows, 1 + size(), depth));
    const Line which = one_of({Line::max, Line::min, Line::count});
    const Eigen::MatrixXd values = e.expected.real();
    Reference expected(rows, 1);
    for (Index i = 0; i < rows; ++i) {
      const auto line = values.row(i).array();
      expected(i) = which == Line::max   ? line.maxCoeff()
                    : which == Line::min ? line.minCoeff()
                                         : (line != 0).cast<double>().sum();
    }
    return {{Op::row_reduction, {e.value}, RowReduction{which}, real_of(dtype_)},
            expected,
            "line(" + e.text + ")"};
  }

  Sample sequence(Index rows, int depth) {
    const bool sorts = chance(0.5);
    const Sample given = make(Kind::vector, rows, 1, depth);
    const Sample e = sorts ? real_part(given) : given;
    Reference expected = e.expected;
    if (sorts) {
      std::sort(expected.data(), expected.data() + rows,
                [](Number a, Number b) { return a.real() < b.real(); });
    } else {
      std::partial_sum(expected.data(), expected.data() + rows, expected.data());
    }
    return node(sorts ? "sort" : "cumsum", sorts ? Op::sort : Op::cumsum, {e}, expected);
  }

  Sample other_diagonal(Index rows, int depth) {
    const Index k = below(5) - 2;
    const Sample e = make(one_of({Kind::sparse, Kind::matrix}), rows + greater<Index>(-k, 0),
                          rows + greater<Index>(k, 0), depth + 1);
    return node("diagonal", Op::diagonal, {e}, e.expected.diagonal(k), k);
  }

  Sample reshaped(Kind kind, Index rows, Index cols, int depth) {
    const Sample e = make(kind == Kind::vector ? Kind::matrix : kind, cols, rows, depth);
    const Reference expected = e.expected.reshaped<Eigen::RowMajor>(rows, cols);
    return kind == Kind::vector ? node("flatten", Op::flatten, {e}, expected)
                                : node("reshape", Op::reshape, {e}, expected, Extents{rows, cols});
  }

  Sample masked(Kind kind, Index rows, Index cols, int depth) {
    const Sample mask = real_part(make(kind, rows, cols, depth));
    const Sample a = make(kind, rows, cols, depth);
    const Sample b = make(kind, rows, cols, depth);
    const auto is_positive = (mask.expected.real().array() > 0).eval();
    const Sample positive = node("less", Op::less, {Sample{0.0, {}, "0"}, mask}, is_positive.cast<Number>());
    return node("where", Op::where, {positive, a, b}, is_positive.select(a.expected, b.expected));
  }

  Sample reachable(Kind kind, Index rows, Index cols, int depth) {
    const Index inner = size();
    const Sample a = real_part(make(Kind::sparse, rows, inner, depth));
    const Sample b = real_part(make(kind, inner, cols, depth));
    return node("or_and", Op::semiring_product, {a, b},
                ((a.expected.cwiseAbs() * b.expected.cwiseAbs()).array() > 0).cast<Number>(),
                builtin_semiring(BuiltinRing::or_and));
  }

  /// Operations that aren't linear, or that move elements.
  Sample rearranged(Kind kind, Index rows, Index cols, int depth) {
    const Index choice = below(kind == Kind::vector ? 6 : kind == Kind::matrix ? 4 : 3);
    if (choice == 0) return reshaped(kind, rows, cols, depth);
    if (choice == 1) return masked(kind, rows, cols, depth);
    if (choice == 2) return reachable(kind, rows, cols, depth);
    if (kind == Kind::vector)
      return choice == 3   ? along_lines(rows, depth)
             : choice == 4 ? sequence(rows, depth)
                           : other_diagonal(rows, depth);
    const Sample e = make(Kind::vector, cols, 1, depth);
    return node("repeat_rows", Op::repeat_rows, {e}, e.expected.transpose().replicate(rows, 1), rows);
  }

  Sample make(Kind kind, Index rows, Index cols, int depth) {
    const Index choice = depth-- == 0 ? 0 : below(17);
    if (choice >= 14) return rearranged(kind, rows, cols, depth);
    if (choice == 0) return operand(kind, rows, cols);
    if (choice <= 3) return binary(kind, rows, cols, depth);
    if (choice <= 6) return product(kind, rows, cols, depth);
    if (choice == 7) return selected(kind, rows, cols, depth);
    if (choice == 8) return stacked(kind, rows, cols, depth);
    if (choice == 9) return special(kind, rows, cols, depth);
    if (choice <= 11 && kind != Kind::vector) {
      const Sample e = make(kind, cols, rows, depth + static_cast<int>(below(2)));
      return node("transpose", Op::transpose, {e}, e.expected.transpose());
    }
    const Sample e = make(kind, rows, cols, depth + static_cast<int>(below(2)));
    if (choice % 2 == 0) return scaled_by_number(e);
    if (chance(0.7)) return node("conj", Op::conj, {e}, e.expected.conjugate());
    return real_part(e);
  }

  std::mt19937_64 random_;
  DType dtype_;
  std::vector<Sample> aliases_;
  DensePtr shared_;
  Reference shared_values_;
  DensePtr last_dense_;
  SparsePtr last_sparse_;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(random_statements)

BOOST_AUTO_TEST_CASE(agree_with_eigen) {
  const char* given = std::getenv("LACUNA_TEST_SEEDS");
  const unsigned long seeds = given != nullptr ? std::stoul(given) : device().is_cuda() ? 10'000 : 1500;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) { BOOST_TEST(StatementSource(seed).check_statement()); }
  }
}

BOOST_AUTO_TEST_SUITE_END()

// Support vector machines, in the layout of libsvm. One with no vectors is a linear model.

#include <algorithm>

#include "frontend/operators/ml/scores.h"
#include "frontend/operators/neural/activations.h"
#include "frontend/operators/statements.h"

namespace ingot::frontend {
namespace {

/// Expanding the squares into a product would lose the digits of rows that lie far from the origin.
Value radial_kernel(Builder& builder, const Value& rows, const Value& vectors, double gamma) {
  return builder.define("radial_kernel", {rows, vectors}, [gamma](Definition& definition) {
    const Buffer& left = definition.input(0);
    const Buffer& right = definition.input(1);
    const Shape shape{left->shape[0], right->shape[1]};
    const Buffer distances = definition.reduce("distance", shape, Reducer::Sum, {left->shape[1]},
                                               [&](const Indices& i, const Indices& r) {
                                                 const Expr gap = left({i[0], r[0]}) - right({r[0], i[1]});
                                                 return gap * gap;
                                               });
    definition.output(definition.compute("kernel", shape, [&](const Indices& i) {
      return exp(distances(i) * tir::constant(DType::F32, -gamma));
    }));
  })[0];
}

/// The kernel of each row with each support vector.
Value kernel_values(const Call& call, int64_t vector_count) {
  Builder& builder = call.builder;
  const std::string kind = call.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const std::vector<double> parameters =
      call.numbers("kernel_params").empty() ? std::vector(3, 0.0) : counted_numbers(call, "kernel_params", 3);
  const double gamma = parameters[0];
  const double offset = parameters[1];
  const double degree = parameters[2];
  const Value vectors = transposed_matrix(call, "support_vectors", vector_count);
  const Value rows = float_rows(call, vectors.shape()[0].integer());
  if (kind == "RBF") return radial_kernel(builder, rows, vectors, gamma);
  const Value products = matmul(builder, rows, vectors);
  if (kind == "LINEAR") return products;
  return map_real(builder, "kernel", products, [&](const Expr& product) {
    const Expr x = product * like(product, gamma) + like(product, offset);
    if (kind == "SIGMOID") return tanh(x);
    return degree == 2 ? x * x : degree == 3 ? x * x * x : pow(x, like(x, degree));
  });
}

Value with_first_rho(const Call& call, const Value& scores) {
  const std::vector<double> rho = call.numbers("rho");
  if (rho.empty()) throw Error(R"(the attribute "rho" is missing)");
  return add(call.builder, scores, graph::scalar(DType::F32, rho[0]));
}

Value linear_scores(const Call& call, int64_t columns) {
  call.ignore({"kernel_type", "kernel_params", "support_vectors"});
  const Value weights = transposed_matrix(call, "coefficients", columns);
  return with_first_rho(call, matmul(call.builder, float_rows(call, weights.shape()[0].integer()), weights));
}

Results convert_svm_regressor(const Call& call) {
  read_transform(call);  // ONNX Runtime applies none.
  const int64_t count = call.integer("n_supports", 0);
  if (count < 0) throw Error(R"("n_supports" is {})", count);
  const auto weighted_kernels = [&] {
    const Value weights = floats(counted_numbers(call, "coefficients", count), {count, 1});
    return with_first_rho(call, matmul(call.builder, kernel_values(call, count), weights));
  };
  const Value scores = count == 0 ? linear_scores(call, 1) : weighted_kernels();
  if (!call.flag("one_class")) return scores;
  return map_real(call.builder, "sign", scores,
                  [](const Expr& x) { return select(x > 0, like(x, 1), like(x, -1)); });
}

/// Pairs of different classes are in the order (0, 1), (0, 2) ... (1, 2) and so on. A class with itself gives
/// 0.
Expr pair_of(const Expr& one, const Expr& other, int64_t classes) {
  const Expr low = minimum(one, other);
  const Expr position = floor_div(low * (2 * classes - 3 - low), 2) + maximum(one, other) - 1;
  return select(equal(one, other), 0, position);
}

/// The score of each pair of classes, which is positive where the first wins. Each vector belongs to a class,
/// and has a coefficient against each of the others.
Value pair_scores(const Call& call, const std::vector<int64_t>& vectors_per_class, int64_t vector_count) {
  Builder& builder = call.builder;
  const int64_t classes = std::ssize(vectors_per_class);
  const int64_t pairs = classes * (classes - 1) / 2;
  const Value rho = floats(counted_numbers(call, "rho", pairs), {pairs});
  counted_numbers(call, "coefficients", (classes - 1) * vector_count);
  // The coefficients of a class share a sign, so a score is the small difference of two large sums.
  const Value coefficients = cast(builder, transposed_matrix(call, "coefficients", classes - 1), DType::F64);
  const Value kernels = cast(builder, kernel_values(call, vector_count), DType::F64);
  const auto finish = [&](const Value& sums) { return add(builder, cast(builder, sums, DType::F32), rho); };
  if (classes == 2) return finish(matmul(builder, kernels, coefficients));

  std::vector<Value> sides;
  std::vector<int64_t> first_sides;
  std::vector<int64_t> second_sides;
  int64_t start = 0;
  for (int64_t one = 0; one < classes; start += vectors_per_class[one++]) {
    const graph::Slice::Range own{start, vectors_per_class[one]};
    sides.push_back(matmul(builder, slice(builder, kernels, 1, own), slice(builder, coefficients, 0, own)));
    for (int64_t other = one + 1; other < classes; ++other) {
      first_sides.push_back(one * (classes - 1) + other - 1);
      second_sides.push_back(other * (classes - 1) + one);
    }
  }
  const Value all_sides = concat(builder, sides, 1);
  const auto side = [&](const std::vector<int64_t>& columns) {
    return gather(builder, all_sides, graph::constant(Tensor::from({pairs}, columns)), 1);
  };
  return finish(add(builder, side(first_sides), side(second_sides)));
}

Value count_wins(Builder& builder, const Value& scores, int64_t classes) {
  return combine(builder, "wins", {scores}, {scores.shape()[0], classes}, Reducer::Sum, {classes},
                 [=](Definition& definition, const Indices& i, const Indices& r) {
                   const Expr first_wins = definition.input(0)({i[0], pair_of(i[1], r[0], classes)}) > 0;
                   return cast(DType::I32, select(first_wins, i[1] < r[0], r[0] < i[1]));
                 });
}

/// The second method of Wu, Lin and Weng (2004): the probabilities p of one row's classes are those that sum
/// to one and make p Q p least. It stops where libsvm does, far from converged, so the steps are its too.
class Coupling {
 public:
  Coupling(Buffer pairs, Expr row, int64_t classes)
      : pairs_(std::move(pairs)),
        row_(std::move(row)),
        classes_(classes),
        matrix_("matrix", DType::F32, {classes, classes}, "local"),
        estimate_("estimate", DType::F32, {classes}, "local"),
        gradient_("gradient", DType::F32, {classes}, "local") {}

  Stmt write(const Buffer& output) const {
    constexpr int64_t kMostSweeps = 100;
    const Expr tolerance = number(0.005 / static_cast<double>(classes_));
    const Stmt solve = with_cell("error", number(1), [&](const Cell& error) {
      return with_cell("objective", number(0), [&](const Cell& objective) {
        const Expr is_open = error.get() >= tolerance;
        const Stmt sweep = each([&](const Expr& i) { return improve(i, objective); });
        return loop("sweep", kMostSweeps, [&](const Expr&) {
          return when(is_open, sequence({measure(objective, error), when(is_open, sweep)}));
        });
      });
    });
    Stmt body = sequence(
        {start(), solve, each([&](const Expr& i) { return store(output, {row_, i}, estimate_({i})); })});
    for (const Buffer& buffer : {matrix_, estimate_, gradient_}) body = tir::Allocate{buffer, body};
    return body;
  }

 private:
  static Expr number(double value) { return tir::constant(DType::F32, value); }
  Stmt each(const std::function<Stmt(const Expr&)>& body) const { return loop("class", classes_, body); }
  static Stmt increase(const Buffer& buffer, const Indices& at, const Expr& amount) {
    return store(buffer, at, buffer(at) + amount);
  }

  Expr chance(const Expr& winner, const Expr& loser) const {
    const Expr first_wins = pairs_({row_, pair_of(winner, loser, classes_)});
    return select(winner < loser, first_wins, number(1) - first_wins);
  }

  Stmt start() const {
    return each([&](const Expr& i) {
      return sequence({store(estimate_, {i}, number(1 / static_cast<double>(classes_))),
                       store(matrix_, {i, i}, 0), each([&](const Expr& j) {
                         return when(not_equal(i, j),
                                     sequence({increase(matrix_, {i, i}, chance(j, i) * chance(j, i)),
                                               store(matrix_, {i, j}, -chance(j, i) * chance(i, j))}));
                       })});
    });
  }

  /// At the optimum, every element of Q p equals p Q p.
  Stmt measure(const Cell& objective, const Cell& error) const {
    const Stmt multiply = each([&](const Expr& i) {
      return sequence({store(gradient_, {i}, 0), each([&](const Expr& j) {
                         return increase(gradient_, {i}, matrix_({i, j}) * estimate_({j}));
                       }),
                       objective.set(objective.get() + estimate_({i}) * gradient_({i}))});
    });
    return sequence({objective.set(0), multiply, error.set(0), each([&](const Expr& i) {
                       const Expr gap = abs(gradient_({i}) - objective.get());
                       return error.set(select(gap > error.get(), gap, error.get()));
                     })});
  }

  /// Moves one probability, and scales all of them back to a sum of one.
  Stmt improve(const Expr& i, const Cell& objective) const {
    return let("change", (objective.get() - gradient_({i})) / matrix_({i, i}), [&](const Expr& change) {
      const Expr sum = change + 1;
      const Expr growth = change * (change * matrix_({i, i}) + gradient_({i}) * 2);
      return sequence({increase(estimate_, {i}, change),
                       objective.set((objective.get() + growth) / sum / sum), each([&](const Expr& j) {
                         return sequence(
                             {store(gradient_, {j}, (gradient_({j}) + change * matrix_({i, j})) / sum),
                              store(estimate_, {j}, estimate_({j}) / sum)});
                       })});
    });
  }

  Buffer pairs_;
  Expr row_;
  int64_t classes_;
  Buffer matrix_;
  Buffer estimate_;
  Buffer gradient_;
};

/// Platt's sigmoid makes a probability of each pair's score, and those are then coupled.
Value class_probabilities(const Call& call, const Value& scores, int64_t classes) {
  constexpr double kLeast = 1e-7;
  const int64_t pairs = scores.shape()[1].integer();
  const Value slopes = floats(counted_numbers(call, "prob_a", pairs), {pairs});
  const Value offsets = floats(counted_numbers(call, "prob_b", pairs), {pairs});
  const Value chances =
      map(call.builder, "sigmoid", {scores, slopes, offsets}, [](const std::vector<Expr>& x) {
        return clamp(sigmoid(-(x[0] * x[1] + x[2])), like(x[0], kLeast), like(x[0], 1 - kLeast));
      });
  return call.builder.define("couple", {chances}, [=](Definition& definition) {
    const Buffer& input = definition.input(0);
    const Buffer output = definition.buffer("probabilities", DType::F32, {input->shape[0], classes});
    definition.procedure("couple", {input->shape[0]},
                         [&](const Indices& i) { return Coupling(input, i[0], classes).write(output); });
    definition.output(output);
  })[0];
}

/// With two classes and no probabilities, ONNX Runtime takes the second wherever either score is high.
Value linear_winner(const Call& call, const Value& scores, bool has_probabilities) {
  Builder& builder = call.builder;
  const Value best = best_column(builder, scores);
  if (has_probabilities || !scores.shape()[1].is_integer(2)) return best;
  const bool is_positive = std::ranges::all_of(call.numbers("coefficients"), [](double x) { return x >= 0; });
  const Value peak = reduce(builder, scores, Reduce::Kind::Max, {1}, /*keep_dims=*/true);
  return map(builder, "winner", {best, peak}, [&](const std::vector<Expr>& x) {
    return select(is_positive ? x[1] >= like(x[1], 0.5) : x[1] > 0, 1, x[0]);
  });
}

Results convert_svm_classifier(const Call& call) {
  Builder& builder = call.builder;
  const Transform transform = read_transform(call);
  const Value labels = read_classes(call, "classlabels_ints");
  const int64_t classes = labels.shape()[0].integer();
  const bool has_probabilities = call.numbers("prob_a").size() + call.numbers("prob_b").size() > 0;
  const std::vector<int64_t> vectors_per_class = call.integers("vectors_per_class");
  int64_t vector_count = 0;
  for (const int64_t count : vectors_per_class) {
    if (count < 0 || count > INT32_MAX) throw Error(R"("vectors_per_class" cannot hold {})", count);
    vector_count += count;
  }
  if (vector_count == 0) {
    const Value scores = linear_scores(call, classes);
    return {label_at(builder, labels, linear_winner(call, scores, has_probabilities)),
            transform_scores(builder, scores, transform)};
  }
  if (classes < 2 || std::ssize(vectors_per_class) != classes) {
    throw Error(
        R"("vectors_per_class" has {} entries and there are {} classes, but both must be the same, and at least 2)",
        vectors_per_class.size(), classes);
  }
  const Value scores = pair_scores(call, vectors_per_class, vector_count);
  const Value label = label_at(builder, labels, best_column(builder, count_wins(builder, scores, classes)));
  if (has_probabilities)
    return {label, transform_scores(builder, class_probabilities(call, scores, classes), transform)};
  if (classes > 2) return {label, transform_scores(builder, scores, transform)};
  const Opposite opposite = transform == Transform::None ? Opposite::Negative : Opposite::Complement;
  return {label, binary_scores(builder, scores, transform, opposite)};
}

}  // namespace

OperatorTable support_vector_operators() {
  return {
      {"ai.onnx.ml.SVMClassifier", convert_svm_classifier},
      {"ai.onnx.ml.SVMRegressor", convert_svm_regressor},
  };
}

}  // namespace ingot::frontend

#include "tests/plan/gpu_cases.h"

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"

namespace ingot::graph {
namespace {

using tir::Op;

/// An extent that is symbolic, and has this value when the graph is interpreted.
Expr symbolic(Sketch& sketch, int64_t value) { return sketch.size(fmt::format("n{}", value)); }

Value matrices(Sketch& sketch, const Shape& left, const Shape& right, DType dtype = DType::F32) {
  return matmul(sketch, sketch.input(left, dtype), sketch.input(right, dtype));
}

Value convolved(Sketch& sketch, const Shape& image, const Shape& filters, const WindowAxis& axis,
                int64_t groups = 1, DType dtype = DType::F32) {
  return conv(sketch, sketch.input(image, dtype), sketch.input(filters, dtype),
              Window(image.size() - 2, axis), groups);
}

Value widened(Sketch& sketch, const Shape& shape, DType dtype) {
  return cast(sketch, sketch.input(shape, dtype), DType::I32);
}

/// With a mask that hides the first 64 keys, a whole tile, and a step after the softmax.
Value attended(Sketch& sketch, const Expr& queries, const Expr& keys, int64_t width,
               DType dtype = DType::F32) {
  const Value key = transpose(sketch, sketch.input({2, keys, 16}, dtype), {0, 2, 1});
  const Value query = sketch.op(Op::Mul, {sketch.input({2, queries, 16}, dtype), scalar(dtype, 0.5)});
  const Value scores = matmul(sketch, query, key);
  const Value mask = generate(sketch, "mask", {keys}, [dtype](const Indices& at) {
    return tir::select(at[0] < 64, tir::lowest(dtype), tir::constant(dtype, 0));
  });
  const Value weights = softmax(sketch, sketch.op(Op::Add, {scores, mask}), 2, false);
  const Value scaled = sketch.op(Op::Mul, {weights, sketch.input({queries, 1}, dtype)});
  return matmul(sketch, scaled, sketch.input({2, keys, width}, dtype));
}

const WindowAxis kPadded{.kernel = 3, .pad_before = 1, .pad_after = 1};

}  // namespace

std::vector<GpuCase> gpu_cases() {
  return {
      {"map",
       [](Sketch& s) { return s.relu(s.op(Op::Add, {s.input({symbolic(s, 70), 24}), s.input({24})})); },
       {"gpu_map", "ramp("}},
      {"map_with_a_tail",
       [](Sketch& s) { return s.relu(s.input({symbolic(s, 37), symbolic(s, 31)})); },
       {"gpu_map", "ramp("}},
      {"empty_map", [](Sketch& s) { return s.relu(s.input({symbolic(s, 0), 5})); }, {"gpu_map"}},
      {"transpose",
       [](Sketch& s) { return transpose(s, s.relu(s.input({2, symbolic(s, 45), 3, 37})), {0, 3, 2, 1}); },
       {"gpu_transpose", "f32[1056] in shared"}},
      {"matmul",
       [](Sketch& s) { return s.relu(s.op(Op::Add, {matrices(s, {37, 48}, {48, 44}), s.input({44})})); },
       {"gpu_product", "_next", "ramp("}},
      {"symbolic_matmul",
       [](Sketch& s) {
         return matrices(s, {2, symbolic(s, 19), symbolic(s, 21)}, {2, symbolic(s, 21), symbolic(s, 18)});
       },
       {"gpu_product"}},
      {"matmul_of_no_depth",
       [](Sketch& s) { return matrices(s, {5, symbolic(s, 0)}, {symbolic(s, 0), 6}); },
       {"gpu_product"}},
      {"double_matmul", [](Sketch& s) { return matrices(s, {9, 20}, {20, 7}, DType::F64); }, {"gpu_product"}},
      {"half_matmul",
       [](Sketch& s) { return matrices(s, {symbolic(s, 21), 64}, {64, 24}, DType::F16); },
       {"gpu_product", "mma(", "load_matrices(", "async ", "wait 2"}},
      {"half_matmul_on_sm_75",
       [](Sketch& s) { return matrices(s, {21, 40}, {40, 19}, DType::F16); },
       {"gpu_product", "mma("},
       "cuda:sm_75"},
      {"bfloat_conv",
       [](Sketch& s) { return convolved(s, {1, 8, 5, 4}, {12, 8, 3, 3}, kPadded, 1, DType::BF16); },
       {"gpu_product", "mma("}},
      {"tf32_matmul",
       [](Sketch& s) { return matrices(s, {18, 32}, {32, 20}); },
       {"gpu_product", "mma("},
       "cuda:sm_90+tf32",
       3e-3},
      {"conv",
       [](Sketch& s) { return s.relu(convolved(s, {symbolic(s, 2), 16, 3, 4}, {12, 16, 3, 3}, kPadded)); },
       {"gpu_product"}},
      {"strided_grouped_conv",
       [](Sketch& s) {
         return convolved(s, {1, 6, symbolic(s, 9), symbolic(s, 7)}, {10, 3, 3, 3},
                          {.kernel = 3, .stride = 2}, 2);
       },
       {"gpu_product"}},
      {"byte_conv3d",
       [](Sketch& s) {
         const Value image =
             s.op(Op::Sub, {widened(s, {1, 4, 2, 3, 3}, DType::U8), widened(s, {}, DType::U8)});
         return conv(s, image, widened(s, {6, 4, 3, 3, 3}, DType::I8), Window(3, kPadded));
       },
       {"gpu_product", "mma(", "u8["}},
      {"byte_matmul",
       [](Sketch& s) {
         return matmul(s, widened(s, {symbolic(s, 19), 70}, DType::I8), widened(s, {70, 12}, DType::I8));
       },
       {"gpu_product", "reduce_add(i32("},
       "cuda:sm_75"},
      {"deep_matmul",
       [](Sketch& s) { return s.relu(matrices(s, {5, 530}, {530, 6})); },
       {"gpu_product", "parts"}},
      {"vector_times_matrix",
       [](Sketch& s) { return matrices(s, {1, 200}, {200, 40}); },
       {"gpu_column", "barrier"}},
      {"matrix_times_vector",
       [](Sketch& s) { return matrices(s, {9, 200}, {200, 1}); },
       {"gpu_row", "shuffle_xor("}},
      {"depthwise",
       [](Sketch& s) {
         const Value image = s.input({1, symbolic(s, 7), 5, 8});
         return s.relu(s.emit(Conv({kPadded, kPadded}, 8), {image, s.weight({8, 1, 3, 3})}));
       },
       {"gpu_window", "ramp("}},
      {"pool",
       [](Sketch& s) {
         return pool(s, s.input({2, 3, 7, symbolic(s, 6)}), Pool::Kind::Max, {kPadded, kPadded});
       },
       {"gpu_window"}},
      {"wide_pool",
       [](Sketch& s) {
         return pool(s, s.input({1, 3, 90}), Pool::Kind::Average, {{.kernel = 80, .pad_before = 5}});
       },
       {"gpu_row"}},
      {"softmax",
       [](Sketch& s) { return softmax(s, s.input({symbolic(s, 5), symbolic(s, 75)}), 1, false); },
       {"gpu_row", "shuffle_xor("}},
      {"short_softmax",
       [](Sketch& s) { return softmax(s, s.input({130, 6}), 1, true); },
       {"gpu_row", "shuffle_xor("}},
      {"layer_norm",
       [](Sketch& s) {
         const Value sum = s.op(Op::Add, {s.input({3, 520}), s.input({3, 520})});
         return s.op(Op::Mul, {normalize(s, sum, 1, 1e-5, true), s.input({520})});
       },
       {"gpu_row", "shuffle_xor(", "ramp("}},
      {"long_sum",
       [](Sketch& s) { return reduce(s, s.input({33000}), Reduce::Kind::Sum, {0}, false); },
       {"gpu_row", "in 5 bound blockIdx.x"}},
      {"attention",
       [](Sketch& s) { return attended(s, symbolic(s, 9), symbolic(s, 70), 20); },
       {"gpu_attention"}},
      {"half_attention",
       [](Sketch& s) { return attended(s, 34, 67, 8, DType::F16); },
       {"gpu_attention", "mma("}},
  };
}

}  // namespace ingot::graph

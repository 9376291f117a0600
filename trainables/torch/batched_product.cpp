// libtorch's products go to MKL, which repacks both operands at each call, and on AMD uses no
// AVX-512. For the built-in networks, those products were two thirds of all the time.

#include "trainables/torch/batched_product.hpp"

#include <ATen/Parallel.h>
#include <ATen/Version.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

namespace tune {
namespace {

using std::int64_t;
using torch::Tensor;

struct Matrix {
  float* first;
  int64_t row_stride;
  int64_t column_stride;

  [[nodiscard]] float* at(int64_t row, int64_t column) const {
    return first + (row * row_stride) + (column * column_stride);
  }
  [[nodiscard]] Matrix from(int64_t row, int64_t column) const {
    return {.first = at(row, column), .row_stride = row_stride, .column_stride = column_stride};
  }
};

struct Product {
  Matrix result;
  Matrix left;
  Matrix right;
  int64_t rows;
  int64_t columns;
  int64_t terms;
  float scale;
  // Whether the result already holds the sum of earlier terms.
  bool adds = false;
};

// The right matrix is copied, a panel at a time, into the first-level cache. A tile of the result
// then stays in registers: `tile_rows` rows of up to `most_vectors` vectors.
//
// Everything is inlined, so that it is compiled for its caller's instruction set.
template <class Vector, int most_vectors>
class Kernel {
 public:
  [[gnu::always_inline]] static void multiply(const Product& whole) {
    for (int64_t column = 0; column < whole.columns; column += most_vectors * width) {
      for (int64_t term = 0; term < whole.terms; term += panel_rows) {
        multiply_panel<most_vectors>(
            {.result = whole.result.from(0, column),
             .left = whole.left.from(0, term),
             .right = whole.right.from(term, column),
             .rows = whole.rows,
             .columns = std::min(whole.columns - column, most_vectors * width),
             .terms = std::min(whole.terms - term, panel_rows),
             .scale = whole.scale,
             .adds = term > 0});
      }
    }
  }

 private:
  static constexpr int64_t width = sizeof(Vector) / sizeof(float);
  static constexpr int64_t panel_rows = 128;
  static constexpr int tile_rows = 6;

  template <int vectors>
  using Row = std::array<Vector, vectors>;
  template <int vectors>
  using Panel = std::array<Row<vectors>, panel_rows>;

  template <int vectors>
  [[gnu::always_inline]] static void multiply_panel(const Product& part) {
    if constexpr (vectors > 1) {
      if (part.columns <= (vectors - 1) * width) {
        multiply_panel<vectors - 1>(part);
        return;
      }
    }
    Panel<vectors> panel;
    for (int vector = 0; vector < vectors; ++vector) pack<vectors>(part, vector, panel);
    int64_t row = 0;
    for (; row + tile_rows <= part.rows; row += tile_rows)
      multiply_tile<tile_rows, vectors>(part, panel, row);
    for (; row + 2 <= part.rows; row += 2) multiply_tile<2, vectors>(part, panel, row);
    if (row < part.rows) multiply_tile<1, vectors>(part, panel, row);
  }

  // Copies that column of vectors.
  template <int vectors>
  [[gnu::always_inline]] static void pack(const Product& part, int vector, Panel<vectors>& panel) {
    const Matrix from = part.right.from(0, vector * width);
    const int64_t columns = std::min(width, part.columns - (vector * width));
    int64_t term = 0;
    if (from.column_stride == 1 && columns == width) {
      for (; term < part.terms; ++term)
        std::memcpy(&panel[term][vector], from.at(term, 0), sizeof(Vector));
    }
    for (; from.row_stride == 1 && term + width <= part.terms; term += width) {
      Row<width> square;
#pragma GCC unroll 16
      for (int64_t i = 0; i < width; ++i)
        std::memcpy(&square[i], from.at(term, std::min(i, columns - 1)), sizeof(Vector));
      transpose(square, std::make_index_sequence<width>());
#pragma GCC unroll 16
      for (int64_t i = 0; i < width; ++i) panel[term + i][vector] = square[i];
    }
    for (; term < part.terms; ++term) {
      std::array<float, width> numbers{};
      for (int64_t i = 0; i < columns; ++i) numbers[i] = *from.at(term, i);
      std::memcpy(&panel[term][vector], numbers.data(), sizeof(Vector));
    }
  }

  // Interleaving the upper rows with the lower ones, log2(width) times, transposes a square.
  template <std::size_t... place>
  [[gnu::always_inline]] static void transpose(Row<width>& square,
                                               std::index_sequence<place...> /*places*/) {
#pragma GCC unroll 4
    for (int64_t round = 1; round < width; round *= 2) {
      Row<width> mixed;
#pragma GCC unroll 8
      for (int64_t i = 0; i < width / 2; ++i) {
        const Vector& upper = square[i];
        const Vector& lower = square[i + (width / 2)];
        mixed[2 * i] = __builtin_shufflevector(upper, lower, (place / 2) + (place % 2 * width)...);
        mixed[(2 * i) + 1] =
            __builtin_shufflevector(upper, lower, ((width + place) / 2) + (place % 2 * width)...);
      }
      square = mixed;
    }
  }

  template <int rows, int vectors>
  [[gnu::always_inline]] static void multiply_tile(const Product& part, const Panel<vectors>& panel,
                                                   int64_t first_row) {
    const Matrix left = part.left.from(first_row, 0);
    std::array<Row<vectors>, rows> sums{};
    for (int64_t term = 0; term < part.terms; ++term) {
#pragma GCC unroll 6
      for (int row = 0; row < rows; ++row) {
        const float factor = *left.at(row, term);
#pragma GCC unroll 4
        for (int vector = 0; vector < vectors; ++vector)
          sums[row][vector] += factor * panel[term][vector];
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
      for (int vector = 0; vector < vectors; ++vector) {
        const Vector scaled = part.scale * sums[row][vector];
        store(scaled, part.result.at(first_row + row, vector * width),
              vector + 1 < vectors ? width : part.columns - (vector * width), part.adds);
      }
    }
  }

  [[gnu::always_inline]] static void store(const Vector& values, float* to, int64_t count,
                                           bool adds) {
    if (count < width) {
      for (int64_t i = 0; i < count; ++i) to[i] = (adds ? to[i] : 0) + values[i];
      return;
    }
    Vector sum{};
    if (adds) std::memcpy(&sum, to, sizeof(Vector));
    sum += values;
    std::memcpy(to, &sum, sizeof(Vector));
  }
};

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

[[gnu::target("avx512f")]] void multiply_with_avx512(const Product& product) {
  Kernel<Floats16, 4>::multiply(product);
}

[[gnu::target("avx2,fma")]] void multiply_with_avx2(const Product& product) {
  Kernel<Floats8, 2>::multiply(product);
}

void multiply_with_sse(const Product& product) { Kernel<Floats4, 2>::multiply(product); }

// ATEN_CPU_CAPABILITY chooses for this as for libtorch's own kernels.
auto* best_kernel() {
  const std::string capability = at::get_cpu_capability();
  if (capability == "AVX512") return multiply_with_avx512;
  return capability == "AVX2" ? multiply_with_avx2 : multiply_with_sse;
}

Matrix matrix_of(const Tensor& batch, int64_t index) {
  return {.first = static_cast<float*>(batch.data_ptr()) + (index * batch.stride(0)),
          .row_stride = batch.stride(1),
          .column_stride = batch.stride(2)};
}

}  // namespace

void multiply_into(const Tensor& result, const Tensor& left, const Tensor& right, double scale) {
  const int64_t rows = result.size(1);
  const int64_t columns = result.size(2);
  const int64_t terms = left.size(2);
  constexpr int64_t worth_threads = 1 << 22;
  if (!result.is_cpu() || (rows * columns * terms >= worth_threads && at::get_num_threads() > 1)) {
    result.baddbmm_(left, right, 0, scale);
    return;
  }
  TORCH_CHECK(left.sizes().equals({result.size(0), rows, terms}) &&
              right.sizes().equals({result.size(0), terms, columns}) && terms > 0 &&
              (result.stride(2) == 1 || columns == 1));
  for (const Tensor* each : {&result, &left, &right})
    TORCH_CHECK(each->is_cpu() && each->scalar_type() == torch::kFloat);

  static const auto kernel = best_kernel();
  for (int64_t index = 0; index < result.size(0); ++index) {
    kernel({.result = matrix_of(result, index),
            .left = matrix_of(left, index),
            .right = matrix_of(right, index),
            .rows = rows,
            .columns = columns,
            .terms = terms,
            .scale = static_cast<float>(scale)});
  }
}

}  // namespace tune

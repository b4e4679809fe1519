#pragma once

#include <benchmark/benchmark.h>

#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include "tauline/rows.hpp"

namespace tauline::bench {

/// A linear model with heavy-tailed noise whose spread grows with the first predictor.
struct Simulated {
  Simulated(std::size_t rows, std::size_t width) : predictors(width), y(rows) {
    std::mt19937_64 random(1);
    std::normal_distribution normal;
    std::student_t_distribution noise(3.0);
    by_row.resize(rows * width);
    by_column.resize(rows * width);
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < width; ++j) {
        y[i] += by_row[(i * width) + j] = by_column[(j * rows) + i] = normal(random);
      }
      y[i] += (1 + (0.5 * std::abs(by_column[i]))) * noise(random);
    }
  }

  [[nodiscard]] Rows rows() const { return Rows::by_column(by_column, y); }
  [[nodiscard]] std::span<const double> x(std::size_t row) const {
    return std::span(by_row).subspan(row * predictors, predictors);
  }

  std::size_t predictors;
  std::vector<double> y;
  std::vector<double> by_row;
  std::vector<double> by_column;
};

inline std::size_t argument(const benchmark::State& state, std::size_t index) {
  return static_cast<std::size_t>(state.range(index));
}

/// Times `work`, which handles this many records each time.
void measure(benchmark::State& state, std::size_t records, auto work) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(work());
  state.SetItemsProcessed(state.iterations() * static_cast<std::int64_t>(records));
}

}  // namespace tauline::bench

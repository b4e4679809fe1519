// The matrix products of a tile, blocked to fit the machine's registers.
#if defined(TAULINE_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TAULINE_PRODUCTS_INL
#undef TAULINE_PRODUCTS_INL
#else
#define TAULINE_PRODUCTS_INL
#endif

#include <array>
#include <span>
#include <utility>

#include "estimators/forecaster/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

/// Terms of every learner's linear model: coefficients[j] times inputs[j], for j below `count`.
struct Terms {
  const PerLearner* coefficients;
  const PerRecord* inputs;
  std::size_t count;
};

/// out[i] = intercept + the sum of all the terms at record i
HWY_INLINE void evaluate(PerRecordAndLearner& out, const PerLearner& intercept, auto... terms) {
  for (std::size_t k = 0; k < kLearnerLanes; k += kLanes) {
    std::array<Part, kTile> sums;
    TAULINE_UNROLL for (Part& sum : sums) sum = part::load(&intercept[k]);
    const auto add = [&sums, k](const Terms& some) HWY_ATTR {
      for (std::size_t j = 0; j < some.count; ++j) {
        const Part coefficient = part::load(&some.coefficients[j][k]);
        TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
          sums[i] = part::mul_add(coefficient, part::broadcast(some.inputs[j][i]), sums[i]);
        }
      }
    };
    (add(terms), ...);
    TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) part::store(sums[i], &out[i][k]);
  }
}

/// Coefficients that steps move: coefficients[j] along directions[j], for j below `count`.
struct Update {
  PerLearner* coefficients;
  const PerRecord* directions;
  std::size_t count;
  const PerLearner* rates;
};

/// coefficients[j] += rates * the sum over records i of steps[i] * directions[j][i]
HWY_INLINE void add_steps(const PerRecordAndLearner& steps, auto... updates) {
  for (std::size_t k = 0; k < kLearnerLanes; k += kLanes) {
    std::array<Part, kTile> loaded;
    TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) loaded[i] = part::load(&steps[i][k]);
    const auto apply = [&loaded, k](const Update& update) HWY_ATTR {
      const Part rate = part::load(&(*update.rates)[k]);
      for (std::size_t j = 0; j < update.count; ++j) {
        const PerRecord& direction = update.directions[j];
        Part sum = loaded[0] * part::broadcast(direction[0]);
        TAULINE_UNROLL for (std::size_t i = 1; i < kTile; ++i) {
          sum = part::mul_add(loaded[i], part::broadcast(direction[i]), sum);
        }
        double* const coefficient = &update.coefficients[j][k];
        part::store(part::mul_add(sum, rate, part::load(coefficient)), coefficient);
      }
    };
    (apply(updates), ...);
  }
}

/// out[i][m] = the sum over j of a[j][i] * b[j][m]
HWY_INLINE void inner_products(std::span<const PerRecord> a, const PerRecord* b,
                               std::array<PerRecord, kTile - 1>& out) {
  std::array<RecordLanes, kTile - 1> sums;
  TAULINE_UNROLL for (RecordLanes& sum : sums) sum = 0.0;
  for (std::size_t j = 0; j < a.size(); ++j) {
    TAULINE_UNROLL for (std::size_t i = 0; i < kTile - 1; ++i) {
      sums[i] = mul_add(a[j][i], b[j], sums[i]);
    }
  }
  TAULINE_UNROLL for (std::size_t i = 0; i < kTile - 1; ++i) sums[i].store(out[i]);
}

/// The part of multiply_symmetric() for `kColumns` columns from `first` on.
template <std::size_t kColumns>
HWY_INLINE void multiply_columns(const double* matrix, std::span<const PerRecord> x,
                                 std::size_t first, PerRecord* out, RecordLanes& quadratic_form) {
  std::array<RecordLanes, kColumns> sums;
  TAULINE_UNROLL for (RecordLanes& sum : sums) sum = 0.0;
  const double* row = matrix;
  for (const PerRecord& values : x) {
    TAULINE_UNROLL for (std::size_t k = 0; k < kColumns; ++k) {
      sums[k] = mul_add(row[first + k], values, sums[k]);
    }
    row += x.size();
  }
  TAULINE_UNROLL for (std::size_t k = 0; k < kColumns; ++k) {
    sums[k].store(out[first + k]);
    quadratic_form = mul_add(sums[k], x[first + k], quadratic_form);
  }
}

/// Sets out = matrix x for each record, and returns x' matrix x.
HWY_INLINE RecordLanes multiply_symmetric(const double* matrix, std::span<const PerRecord> x,
                                          PerRecord* out) {
  constexpr std::size_t kWide = std::max<std::size_t>(kLanes, 2);  // Eight registers of sums.
  RecordLanes form = 0.0;
  std::size_t j = 0;
  for (; j + kWide <= x.size(); j += kWide) multiply_columns<kWide>(matrix, x, j, out, form);
  if constexpr (kWide > 2) {
    for (; j + 2 <= x.size(); j += 2) multiply_columns<2>(matrix, x, j, out, form);
  }
  if (j < x.size()) multiply_columns<1>(matrix, x, j, out, form);
  return form;
}

/// Adds the weighted sums over records of x to `sums`, and of the lower triangle of x x' to
/// `products`, which must be padded.
HWY_INLINE void add_moments(std::span<const PerRecord> x, const RecordLanes& weights, double* sums,
                            double* products) {
  using Batch = Lanes<kWidth>;
  std::array<RecordLanes, kWidth> terms;
  std::size_t filled = 0;
  const auto flush = [&]() HWY_ATTR {
    (Batch::load(products) + Batch::sums_of(terms)).store(products);
    products += std::exchange(filled, 0);
  };
  for (std::size_t j = 0; j < x.size(); ++j) {
    const RecordLanes weighted = weights * x[j];
    sums[j] += weighted.sum();
    for (std::size_t k = 0; k <= j; ++k) {
      terms[filled++] = weighted * x[k];
      if (filled == terms.size()) flush();
    }
  }
  for (std::size_t k = filled; k < terms.size(); ++k) terms[k] = 0.0;
  if (filled > 0) flush();
}

/// For each record, the exponential moving average of the values before it, from `start`.
HWY_INLINE RecordLanes moving_average(const RecordLanes& values, double rate, double start) {
  static_assert(kTile == 8, "three doubling steps cover a tile");
  const double kept = 1 - rate;
  RecordLanes means = (values * rate).delayed(start);
  means = mul_add(means.delayed<1>(0), kept, means);
  means = mul_add(means.delayed<2>(0), kept * kept, means);
  return mul_add(means.delayed<4>(0), kept * kept * kept * kept, means);
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#include "formula/design_matrix.hpp"

#include <algorithm>

#include "estimators/numeric.hpp"

namespace tauline {

bool DesignMatrix::find_cells(const Layout& layout, const Design& design, const Records& records,
                              Row row, std::size_t place) {
  const std::size_t terms = layout.terms.size();
  if (first_columns_.size() < (place + 1) * terms) first_columns_.resize(2 * (place + 1) * terms);
  return design.find(layout, records, row, std::span(first_columns_).subspan(place * terms, terms));
}

Rows DesignMatrix::build(const Inputs& inputs, const Records& records, std::span<const Row> rows) {
  const Layout& layout = *inputs.layout;
  const std::size_t size = rows.size();
  const std::size_t stride = size == 1 ? 1 : detail::padded(size) + detail::kWidth;
  const std::size_t columns = inputs.design->columns(layout);
  x_.resize((columns + 2) * stride);
  double* const product = &x_[columns * stride];
  double* const operand = product + stride;
  std::fill(&x_[layout.fixed_columns * stride], product, 0);

  const auto fetch = [&](std::size_t factor, std::size_t part, double* out) {
    const auto& parts = records.factors[factor].parts;
    gather(parts[std::min(part, parts.size() - 1)], rows, out);
    const std::size_t lag = inputs.plan->factors[factor].lag;
    if (lag > 0) inputs.lags->delay(factor, lag, inputs.count, {out, size});
    const Duration time_lag = inputs.plan->factors[factor].time_lag;
    if (time_lag.count() > 0) inputs.lags->delay(factor, time_lag, records, rows, {out, size});
  };
  for (std::size_t t = 0; t < layout.terms.size(); ++t) {
    const Layout::Term& term = layout.terms[t];
    for (std::size_t part = 0; part < term.parts; ++part) {
      double* const out =
          term.categories.empty() ? &x_[(term.first_column + part) * stride] : product;
      term.numbers.empty() ? void(std::fill_n(out, size, 1)) : fetch(term.numbers[0], part, out);
      for (std::size_t k = 1; k < term.numbers.size(); ++k) {
        fetch(term.numbers[k], part, operand);
        for (std::size_t i = 0; i < size; ++i) out[i] = detail::saturate(out[i] * operand[i]);
      }
      for (std::size_t i = 0; out == product && i < size; ++i) {
        const std::uint32_t first = first_columns_[(i * layout.terms.size()) + t];
        if (first != Design::kNone) x_[((first + part) * stride) + i] = product[i];
      }
    }
  }
  return {x_.data(),
          columns,
          1,
          stride,
          gathered(records.y, rows, y_),
          gathered(records.weights, rows, weights_)};
}

}  // namespace tauline

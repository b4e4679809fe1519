#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "estimators/aligned.hpp"
#include "formula/plan.hpp"
#include "tauline/batch.hpp"

namespace tauline {

using Row = std::uint32_t;

/// Copies the values at some rows, which rise, to `out`.
template <class Value>
void gather(std::span<const Value> all, std::span<const Row> rows, Value* out) {
  if (rows.back() - rows.front() + 1 == rows.size()) {
    std::copy_n(&all[rows.front()], rows.size(), out);
  } else {
    for (const Row row : rows) *out++ = all[row];
  }
}

/// Likewise into a vector, which the result views. A column that is absent stays empty.
template <class Value>
std::span<const Value> gathered(std::span<const Value> all, std::span<const Row> rows,
                                auto& buffer) {
  if (all.empty()) return all;
  buffer.resize(rows.size());
  gather(all, rows, buffer.data());
  return buffer;
}

/// A batch once its values are checked and its factors worked out: all that needs no memory of
/// earlier records. Spans are indexed by the batch's rows, and view the batch or this.
class Records {
 public:
  /// Throws InputError if the batch does not fit the plan.
  static void check_shape(const Plan& plan, const Batch& batch);

  Records(const Plan& plan, const std::vector<bool>& categories, const Batch& batch);
  /// Some rows of a batch, with the row that each becomes.
  struct Part {
    const Records* records;
    std::span<const Row> rows;
    std::span<const Row> places;
  };
  /// Brings rows together in a new order. Texts still view their batches, and `good` is empty.
  Records(std::span<const Part> parts, std::size_t threads);
  Records(const Records&) = delete;
  Records(Records&&) = delete;
  Records& operator=(const Records&) = delete;
  Records& operator=(Records&&) = delete;
  ~Records() = default;

  struct FactorValues {
    std::vector<std::span<const double>> parts;  ///< One, or a cycle's sines and cosines.
    std::span<const std::string_view> labels;    ///< Instead, for a category.
  };

  std::vector<Row> good;
  std::vector<Rejection> rejections;
  std::span<const double> y;
  std::span<const double> weights;      ///< Empty if all are 1.
  std::span<const std::int64_t> times;  ///< Empty if the model has no use for time.
  std::vector<FactorValues> factors;
  std::span<const std::uint64_t> lines;

 private:
  void reject(std::size_t row, Reason reason, std::string message);
  std::span<const double> numbers(const Input& input, const Batch::Column& column,
                                  bool could_be_category = false);
  std::span<const std::int64_t> checked_times(const Input& input, const Batch::Column& column);
  std::span<const std::string_view> texts(const Input& input,
                                          std::span<const std::string_view> all);
  std::span<const std::string_view> inferred_labels(const Input& input,
                                                    const Batch::Column& column);
  std::span<const double> transformed(const Factor& factor, std::span<const double> values);
  FactorValues cycle(const Plan& plan, const Factor& factor, const Input& input,
                     const Batch::Column& column);

  std::vector<bool> bad_;
  std::deque<detail::AlignedVector> computed_;
  std::deque<std::vector<std::string_view>> computed_labels_;
  std::deque<std::string> spelled_;
  std::vector<std::int64_t> own_times_;
  std::vector<std::uint64_t> own_lines_;
};

}  // namespace tauline

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formula/records.hpp"
#include "pipeline/pipeline.hpp"

namespace tauline {

/// A batch of questions in the shape of records. Values that a question lacks get a harmless
/// stand-in, so that the rest is checked as in a record.
class Questions {
 public:
  /// Throws std::invalid_argument if the options do not fit the plan.
  [[nodiscard]] static QuestionInputs inputs(const Plan& plan, const PredictOptions& options);
  /// The keys that are asked about. Curves without any question are those of all keys.
  [[nodiscard]] static std::vector<std::string> keys(const Pipeline& pipeline, const Batch& asked,
                                                     const PredictOptions& options);

  /// It views `asked`. Throws InputError if that lacks a required column.
  Questions(const Pipeline& pipeline, const Batch& asked, const PredictOptions& options);

  [[nodiscard]] const Batch& batch() const { return batch_; }
  /// Whether the question brought its own value of this input of the plan.
  [[nodiscard]] bool has(Row row, std::size_t input) const { return given_[input][row]; }
  /// Whether it brought all that lags read.
  [[nodiscard]] bool has_lagged_values(Row row) const;

 private:
  void ask_about(const std::vector<std::string>& keys);
  void take_column(std::size_t input, const Batch::Column& column, bool required);

  const Plan* plan_;
  Batch batch_;
  std::vector<std::vector<bool>> given_;  // By input, then row.
};

/// A term of this column alone that is no lag, cycle or category. It shows the column's range.
[[nodiscard]] std::optional<std::size_t> term_of_column(const Plan& plan,
                                                        const std::string& column);

}  // namespace tauline

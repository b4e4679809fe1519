#pragma once

#include <span>

#include "tauline/batch.hpp"
#include "tauline/predict_options.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::formats {

/// Reads the inputs out of a frame, which must outlive the batch. It keeps no state, so frames can
/// be decoded in any order and on any thread. Throws InputError if a column is missing or a value
/// is ambiguous.
[[nodiscard]] Batch decode(const v1::Frame& frame, std::span<const Input> inputs);

/// Likewise, with the optional columns that the frame has.
[[nodiscard]] Batch decode_questions(const v1::Frame& frame, const QuestionInputs& inputs);

[[nodiscard]] Batch decode_csv(const v1::Text& text, std::span<const Input> inputs);
[[nodiscard]] Batch decode_json_lines(const v1::Text& text, std::span<const Input> inputs);
[[nodiscard]] Batch decode_line_protocol(const v1::Text& text, std::span<const Input> inputs);
[[nodiscard]] Batch decode_statsd(const v1::Text& text, std::span<const Input> inputs);
/// `dialect` says how to read times. Every record becomes a row.
[[nodiscard]] Batch decode_record_batch(const v1::RecordBatch& records,
                                        std::span<const Input> inputs, v1::Dialect dialect = {});

}  // namespace tauline::formats

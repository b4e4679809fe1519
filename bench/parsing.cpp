// Parsing alone, of the rows that `replay` is timed on: the floor for any command that reads them.
#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include "formats/decode.hpp"
#include "formats/limits.hpp"
#include "simulated.hpp"

namespace tauline::bench {
namespace {

constexpr std::size_t kRows = 1'000'000;
constexpr std::size_t kPredictors = 10;

std::vector<v1::Text> pieces_of_csv(std::vector<Input>& inputs) {
  std::string header;
  for (std::size_t j = 0; j <= kPredictors; ++j) {
    inputs.push_back({fmt::format("c{}", j), Input::Kind::kNumber});
    header += inputs.back().name + (j < kPredictors ? "," : "\n");
  }
  const Simulated data(kRows, kPredictors);
  std::vector<v1::Text> pieces;
  for (std::size_t i = 0; i < kRows; ++i) {
    if (pieces.empty() || pieces.back().data().size() > formats::kReadBytes)
      pieces.emplace_back().set_header(header);
    *pieces.back().mutable_data() +=
        fmt::format("{:.6f},{:.6f}\n", data.y[i], fmt::join(data.x(i), ","));
  }
  return pieces;
}

void parse_csv(benchmark::State& state) {
  std::vector<Input> inputs;
  const std::vector<v1::Text> pieces = pieces_of_csv(inputs);
  measure(state, kRows, [&] {
    std::size_t rows = 0;
    for (const v1::Text& piece : pieces) rows += formats::decode_csv(piece, inputs).size();
    return rows;
  });
}

void parse_fast_float(benchmark::State& state) {
  std::vector<Input> inputs;
  const std::vector<v1::Text> pieces = pieces_of_csv(inputs);
  measure(state, kRows, [&] {
    double sum = 0;
    for (const v1::Text& piece : pieces) {
      const std::string_view text = piece.data();
      for (const char* at = text.begin(); at < text.end(); ++at) {
        double number = 0;
        at = fast_float::from_chars(at, text.end(), number).ptr;
        sum += number;
      }
    }
    return sum;
  });
}

BENCHMARK(parse_csv);
BENCHMARK(parse_fast_float);

}  // namespace
}  // namespace tauline::bench

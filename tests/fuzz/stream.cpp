// Any bytes, in any format, through the whole engine. The first byte picks the model
// and the second how the rest is cut into reads.
#include <chrono>
#include <cstdlib>

#include "formats/decode.hpp"
#include "formats/splitter.hpp"
#include "report/snapshot_printer.hpp"
#include "tauline/engine.hpp"
#include "tauline/error.hpp"

namespace {

using namespace std::chrono_literals;

tauline::Model model_for(std::uint8_t choice) {
  const std::vector<tauline::Model> models = {
      {.y = "y"},
      {.y = "y", .x = {"x", "k"}, .weight = "t"},
      {.y = "y", .x = {"x:k", "lag(y,2)", "log(x)"}, .by = {"k"}, .max_keys = 3},
      {.y = "y", .x = {"x"}, .by = {"k"}, .time = "t", .window = 2s, .every = 1s, .expire = 9s},
      {.y = "y", .x = {"cycle(t,7s,1)", "a.b"}, .time = "t", .half_life = 1s}};
  return models[choice % models.size()];
}

void check(const tauline::Moment& moment) {
  tauline::v1::Snapshot snapshot = moment.snapshot();
  for (tauline::v1::Series& series : *snapshot.mutable_series()) series.clear_key();
  const std::string json = tauline::report::to_json(snapshot);
  for (const char* forbidden :
       {R"(":nan)", R"(":-nan)", R"(":inf)", R"(":-inf)", "nan],", "inf],"}) {
    if (json.contains(forbidden)) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2) return 0;
  tauline::Engine engine(model_for(data[0]), {.forecasts = true});
  tauline::v1::Dialect dialect;
  if ((data[0] & 0x20U) != 0) dialect.set_time_zone("Europe/Paris");
  if (data[0] >= 0x80)
    dialect.set_format(data[0] >= 0xc0 ? tauline::v1::Dialect::STATSD
                                       : tauline::v1::Dialect::LINE_PROTOCOL);
  tauline::formats::Splitter splitter(tauline::column_names(engine.inputs()), dialect);
  const std::size_t step = 1 + (std::size_t{data[1]} * data[1]);
  std::string_view rest(reinterpret_cast<const char*>(data + 2), size - 2);
  try {
    for (bool open = true; open; rest.remove_prefix(std::min(step, rest.size()))) {
      open = !rest.empty();
      open ? splitter.push(rest.substr(0, step)) : splitter.close();
      while (const auto frame = splitter.next()) {
        engine.add(tauline::formats::decode(*frame, engine.inputs()));
      }
    }
  } catch (const tauline::InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is no fault.
  }
  check(engine.now());
  static_cast<void>(engine.finish());
  return 0;
}

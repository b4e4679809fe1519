#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/reading.hpp"
#include "formats/decode.hpp"
#include "formats/splitter.hpp"
#include "report/forecast_csv.hpp"
#include "report/json.hpp"
#include "storage/state_folder.hpp"
#include "tauline/error.hpp"
#include "tauline/state.hpp"
#include "util/file.hpp"

namespace tauline::cli {

void predict(const Arguments& arguments) {
  const bool folder = std::filesystem::is_directory(arguments.resume);
  const Engine engine =
      load(folder ? storage::checkpoint_path(arguments.resume).string() : arguments.resume);
  const std::vector<Input> inputs = engine.prediction_inputs();
  sources::ReadOptions options = arguments.reading;
  options.columns = column_names(inputs);
  const File out(STDOUT_FILENO, "standard output");
  const bool json = arguments.output == Output::kJson;
  std::string text = json ? "" : report::prediction_header(engine.model());
  std::uint64_t answered = 0;
  Reading(arguments.files, options).each_file([&](const std::string&, sources::Source& source) {
    while (const std::optional<v1::Frame> frame = source.next()) {
      const v1::Predictions found = engine.predict(formats::decode(*frame, inputs));
      for (const v1::Prediction& prediction : found.predictions()) {
        json ? void(text += report::to_json(prediction) + "\n")
             : report::append_prediction(engine.model(), prediction, text);
        answered += prediction.error().empty() ? 1U : 0U;
      }
      out.write(std::exchange(text, {}));
    }
  });
  if (answered == 0) throw InputError("no record could be answered");
}

}  // namespace tauline::cli

#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/reading.hpp"
#include "formats/decode.hpp"
#include "formats/splitter.hpp"
#include "report/json.hpp"
#include "report/prediction_csv.hpp"
#include "storage/state_folder.hpp"
#include "tauline/error.hpp"
#include "tauline/state.hpp"
#include "util/file.hpp"

namespace tauline::cli {

void predict(const Arguments& arguments) {
  const bool folder = std::filesystem::is_directory(arguments.resume);
  Engine engine =
      load(folder ? storage::checkpoint_path(arguments.resume).string() : arguments.resume,
           arguments.engine);
  const PredictOptions options{arguments.next, arguments.curve, arguments.limit};
  const QuestionInputs inputs = engine.question_inputs(options);
  if (arguments.files.empty() && options.curve.empty())
    throw std::invalid_argument("give a FILE of questions, or --curve");

  const File out(STDOUT_FILENO, "standard output");
  const bool json = arguments.output == Output::kJson;
  std::string text = json ? "" : report::prediction_header(engine.model(), options);
  std::uint64_t answered = 0;
  const auto answer = [&](const Batch& questions) {
    const v1::Predictions found = engine.predict_in_turn(questions, options);
    for (const v1::Prediction& prediction : found.predictions()) {
      json ? void(text += report::to_json(prediction) + "\n")
           : report::append_prediction(engine.model(), options, prediction, text);
      answered += prediction.error().empty() ? 1U : 0U;
    }
    out.write(std::exchange(text, {}));
  };
  if (arguments.files.empty()) answer({});
  sources::ReadOptions reading = arguments.reading;
  reading.columns = column_names(inputs.required);
  // The questions' times are in the zone of the records', unless told otherwise.
  if (reading.dialect.time_zone().empty()) reading.dialect.set_time_zone(engine.model().time_zone);
  Reading(arguments.files, reading).each_file([&](const std::string&, sources::Source& source) {
    while (const std::optional<v1::Frame> frame = source.next()) {
      const Batch questions = formats::decode_questions(*frame, inputs);
      if (questions.size() > 0 || !questions.rejections.empty()) answer(questions);
    }
  });
  if (answered == 0) throw InputError("no record could be answered");
}

}  // namespace tauline::cli

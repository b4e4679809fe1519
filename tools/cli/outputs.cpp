#include "cli/outputs.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace tauline::cli {

namespace fs = std::filesystem;

void check_output(const std::string& flag, const std::string& output,
                  const std::vector<std::string>& others) {
  if (output.empty() || output == "-") return;
  for (const std::string& other : others) {
    std::error_code ignored;
    const fs::path path = other == "-" ? "/dev/stdin" : other;
    const bool same = fs::is_regular_file(output, ignored) && fs::equivalent(output, path, ignored);
    if (same || output == other) {
      throw std::invalid_argument(
          fmt::format("{}: writing {} would destroy a file that this command uses", flag, output));
    }
  }
  const fs::path folder = fs::absolute(output).parent_path();
  if (!fs::is_directory(folder)) {
    throw std::invalid_argument(fmt::format("{}: there is no folder {}", flag, folder.string()));
  }
}

void check_outputs(const Arguments& arguments) {
  std::vector<std::string> used = arguments.files;
  check_output("--save", arguments.save, used);
  used.insert(used.end(), {arguments.resume, arguments.save});
  check_output("--forecasts", arguments.forecasts, used);
  used.push_back(arguments.forecasts);
  check_output("--report", arguments.report, used);
}

}  // namespace tauline::cli

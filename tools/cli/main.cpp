#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "tauline/simd.hpp"
#include "util/log.hpp"

namespace {

void prepare_process() {
  // A file past its size limit must give an error, like a full disk, and not end the process.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // Batches come and go all the time; giving their pages back would cost more than reading them.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_TOP_PAD, 16 << 20);
  if (const char* path = std::getenv("TAULINE_SIMD")) tauline::limit_simd_path(path);
}

/// Gives `serve` the folder in TAULINE_DEFAULT_STATE, unless its flags settle where the state is.
/// One systemd unit can then run a single server or a worker.
std::vector<const char*> with_default_state(std::vector<const char*> words) {
  const char* const folder = std::getenv("TAULINE_DEFAULT_STATE");
  const auto settles_state = [](std::string_view word) {
    const std::string_view flag = word.substr(0, word.find('='));
    return flag == "--state" || flag == "--nats" || flag == "--config";
  };
  if (folder != nullptr && *folder != '\0' && words.size() > 1 &&
      std::string_view(words[1]) == "serve" && std::ranges::none_of(words, settles_state))
    words.insert(words.begin() + 2, {"--state", folder});
  return words;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    prepare_process();
    const std::vector<const char*> words = with_default_state({argv, argv + argc});
    return tauline::cli::parse_command_line(static_cast<int>(words.size()), words.data())();
  } catch (const std::invalid_argument& error) {
    tauline::log_text(error.what());
    return 2;
  } catch (const tauline::cli::GateFailure& failure) {
    tauline::log_text(failure.what());
    return 3;
  } catch (const std::bad_alloc&) {
    tauline::log_text("out of memory");
  } catch (const std::exception& error) {
    tauline::log_text(error.what());
  }
  return 1;
}

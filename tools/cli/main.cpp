#include <malloc.h>

#include <csignal>
#include <cstdlib>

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

}  // namespace

int main(int argc, char** argv) {
  try {
    prepare_process();
    return tauline::cli::parse_command_line(argc, argv)();
  } catch (const std::invalid_argument& error) {
    tauline::log_text(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    tauline::log_text("out of memory");
  } catch (const std::exception& error) {
    tauline::log_text(error.what());
  }
  return 1;
}

// A sound record log with the input's edits applied. The reader may refuse it or stop early, but
// must never hand out a frame that was not written.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "storage/log_reader.hpp"
#include "tauline/error.hpp"

namespace {

namespace fs = std::filesystem;
namespace storage = tauline::storage;
constexpr std::uint64_t kEntries = 4;

tauline::v1::Frame frame_for(std::uint64_t entry) {
  tauline::v1::Frame frame;
  frame.set_sequence(entry + 1);
  frame.mutable_text()->set_data(std::string(entry * 5, '1'));
  return frame;
}

/// Each edit is three bytes: what to do, where, and with which value.
std::string edited_log(std::span<const std::uint8_t> edits) {
  std::string bytes = storage::first_line(storage::kLogFile);
  for (std::uint64_t entry = 0; entry < kEntries; ++entry)
    storage::append_block(frame_for(entry), entry, bytes);
  for (; edits.size() >= 3 && !bytes.empty(); edits = edits.subspan(3)) {
    const std::size_t at = edits[1] % bytes.size();
    if (edits[0] % 4 == 0) bytes[at] = static_cast<char>(edits[2]);
    if (edits[0] % 4 == 1) bytes.erase(at, edits[2]);
    if (edits[0] % 4 == 2) bytes.insert(at, 1, static_cast<char>(edits[2]));
    if (edits[0] % 4 == 3) bytes += bytes.substr(at, edits[2]);
  }
  return bytes;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const fs::path folder =
      fs::temp_directory_path() / ("tauline-fuzz-" + std::to_string(::getpid()));
  fs::create_directory(folder);
  storage::write_synced_mark({storage::synced_mark_path(folder), O_WRONLY | O_CREAT}, data[0] % 6U);
  tauline::File(storage::segment_path(folder, 0), O_WRONLY | O_CREAT)
      .write(edited_log({data + 1, size - 1}));
  try {
    for (storage::LogReader reader(folder); reader.next();) {
      const std::string written = frame_for(reader.position() - 1).SerializeAsString();
      if (reader.position() > kEntries || reader.frame().SerializeAsString() != written)
        std::abort();
    }
  } catch (const tauline::InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is no fault.
  }
  fs::remove_all(folder);
  return 0;
}

#include "backend/local/saved_state.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "formula/plan.hpp"
#include "report/snapshot.hpp"
#include "storage/blocks.hpp"
#include "storage/request_marks.hpp"
#include "tauline/error.hpp"
#include "util/unique_name.hpp"

namespace tauline::backend {
namespace {

/// Changes whenever the file is written. Empty if it is absent or has no content.
std::string version_of_file(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || status.st_size == 0) return {};
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

std::string checksum_of_file(const std::filesystem::path& path) {
  const File file(path, O_RDONLY);
  std::string room(1U << 20U, '\0');
  std::string checksum;
  while (const std::size_t count = file.read(room))
    checksum = storage::RequestMarks::digest({room.data(), count}, checksum);
  return checksum;
}

v1::StateHeader header_of_state(const std::filesystem::path& path) {
  storage::BlockReader reader(path, storage::kStateFile, 0);
  v1::StateHeader header;
  if (reader.next() == storage::BlockReader::Result::kBlock) reader.parse(header);
  return header;
}

}  // namespace

SavedState::SavedState(std::filesystem::path path, const Model& model)
    : path_(std::move(path)), version_(version_of_file(path_)), exists_(!version_.empty()) {
  if (!exists_) return;
  const std::string found = difference(storage::read_model(path_), Plan(model).model);
  if (found.empty()) return;
  throw InputError(
      fmt::format("--save: {} holds another model: {}. Move it away, or save elsewhere",
                  path_.string(), found));
}

storage::StoredState SavedState::read(const EngineOptions& options) const {
  return storage::read_state(path_, options);
}

std::string SavedState::lineage_for(const v1::StateHeader& checkpoint,
                                    const Engine& recovered) const {
  const std::string& lineage = checkpoint.lineage();
  if (!exists_) return lineage;
  if (lineage.empty()) {
    // The folder is new and has just read the file, or is from a release without lineages.
    if (report::totals_of(read({}).engine).accepted() <= report::totals_of(recovered).accepted())
      return checksum_of_file(path_);
  } else {
    const v1::StateHeader saved = header_of_state(path_);
    const bool saved_by_folder =
        saved.lineage() == lineage && saved.log_entries() <= checkpoint.log_entries();
    if (saved_by_folder || checksum_of_file(path_) == lineage) return lineage;
  }
  throw InputError(fmt::format(
      "--save: {} holds records that the --state folder has not. Move it away, or save elsewhere",
      path_.string()));
}

void SavedState::write(const Engine& engine, v1::StateHeader header) const {
  if (const std::string now = version_of_file(path_); now.empty() || now == version_)
    return storage::write_state(path_, engine, std::move(header));
  const std::string beside = fmt::format("{}.{:.8}", path_.string(), unique_name());
  storage::write_state(beside, engine, std::move(header));
  throw std::runtime_error(
      fmt::format("--save: something else has written {} meanwhile, so the state is saved as {}",
                  path_.string(), beside));
}

}  // namespace tauline::backend

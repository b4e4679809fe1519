#include "cli/outputs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "storage/state_folder.hpp"
#include "util/file.hpp"

namespace tauline::cli {
namespace {

namespace fs = std::filesystem;

/// A terminal or /dev/null can take any number of outputs.
bool is_same_file(const fs::path& a, const fs::path& b) {
  struct stat first{};
  struct stat second{};
  if (::stat(a.c_str(), &first) != 0 || ::stat(b.c_str(), &second) != 0)
    return resolved(a) == resolved(b);
  return first.st_dev == second.st_dev && first.st_ino == second.st_ino && !S_ISCHR(first.st_mode);
}

/// Also if it is a hard link to one of the folder's files, or the target of one of its links.
bool is_in_folder(const fs::path& path, const fs::path& folder) {
  for (fs::path above = resolved(path); above.has_relative_path();) {
    above = above.parent_path();
    if (is_same_file(above, folder)) return true;
  }
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored),
                             [&](const auto& entry) { return is_same_file(entry.path(), path); });
}

[[noreturn]] void refuse_output(const std::string& flag, const std::string& why) {
  throw std::invalid_argument(fmt::format("{}: {}", flag, why));
}

void require_writable(const std::string& flag, const std::string& path) {
  const fs::file_status status = fs::status(path);
  // A state is written beside its file, and then renamed.
  const bool replaced = flag == "--save";
  if (fs::is_directory(status) || path.ends_with('/')) refuse_output(flag, path + " is a folder");
  if (replaced && fs::is_other(status)) refuse_output(flag, path + " is not a regular file");
  if (fs::is_other(status)) return;
  const fs::path folder = resolved(path).parent_path();
  if (!fs::is_directory(folder)) refuse_output(flag, "there is no folder " + folder.string());
  if (storage::is_state_folder(folder))
    refuse_output(flag,
                  fmt::format("writing {} could destroy the state folder that it is in", path));
  const fs::path changed = replaced || !fs::exists(status) ? folder : fs::path(path);
  if (::access(changed.c_str(), W_OK) != 0) refuse_output(flag, "cannot write " + changed.string());
}

}  // namespace

FileUses::FileUses() {
  if (fs::is_regular_file("/dev/stderr")) add(Role::kStream, "standard error", "/dev/stderr");
}

void FileUses::add(Role role, const std::string& flag, const std::string& path) {
  if (!path.empty()) uses_.push_back({role, flag, path});
}

void FileUses::add_input(const std::string& flag, const std::string& path) {
  add(Role::kInput, flag, path);
}

void FileUses::add_output(const std::string& flag, const std::string& path) {
  flag == "--forecasts" && path == "-" ? add_standard_output() : add(Role::kOutput, flag, path);
}

void FileUses::add_standard_output() {
  if (fs::is_regular_file("/dev/stdout")) add(Role::kStream, "standard output", "/dev/stdout");
}

void FileUses::add_server(const Arguments& arguments) {
  const cluster::BrokerOptions& broker = arguments.served.cluster.broker;
  add_input("--token-file", arguments.token_file);
  add_input("--tls-cert", arguments.server.security.certificate);
  add_input("--tls-key", arguments.server.security.private_key);
  add_input("--nats-credentials", broker.credentials);
  add_input("--nats-ca", broker.authority);
  add_input("--nats-cert", broker.certificate);
  add_input("--nats-key", broker.private_key);
  add(Role::kStateFolder, "--state", arguments.served.backend.state);
  add_output("--save", arguments.save);
  add_output("--forecasts", arguments.forecasts);
}

void FileUses::check_pair(const Use& written, const Use& other) {
  // The shell has opened both streams, and a run may save over the state that it resumes.
  if (written.role == Role::kStream && other.role != Role::kInput) return;
  if (written.flag == "--save" && other.flag == "--resume") return;
  bool clash = is_same_file(written.path, other.path);
  if (written.role == Role::kOutput &&
      (other.role == Role::kStateFolder || fs::is_directory(other.path)))
    clash =
        clash || is_in_folder(written.path, other.path) || is_in_folder(other.path, written.path);
  if (!clash) return;
  refuse_output(written.flag,
                fmt::format("writing {} would destroy a file that this command uses ({} {})",
                            written.path, other.flag, other.path));
}

void FileUses::check() const {
  for (const Use& written : uses_) {
    if (written.role == Role::kInput) continue;
    for (const Use& other : uses_) {
      if (&other != &written) check_pair(written, other);
    }
  }
  for (const Use& use : uses_) {
    if (use.role == Role::kOutput) require_writable(use.flag, use.path);
  }
}

void check_output(const std::string& flag, const std::string& output,
                  const std::vector<std::string>& inputs) {
  FileUses files;
  for (const std::string& input : inputs) files.add_input("the input", input);
  files.add_standard_output();
  files.add_output(flag, output);
  files.check();
}

void check_outputs(const Arguments& arguments) {
  FileUses files;
  for (const std::string& file : arguments.files)
    files.add_input("the input", file == "-" ? "/dev/stdin" : file);
  files.add_input("--resume", arguments.resume);
  files.add_standard_output();
  files.add_output("--save", arguments.save);
  files.add_output("--forecasts", arguments.forecasts);
  files.add_output("--report", arguments.report);
  files.check();
}

}  // namespace tauline::cli

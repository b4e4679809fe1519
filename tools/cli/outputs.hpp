#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace tauline::cli {

/// The files that a command reads and writes. An empty path stands for none.
class FileUses {
 public:
  /// It starts with standard error.
  FileUses();

  /// `flag` names the use in messages.
  void add_input(const std::string& flag, const std::string& path);
  void add_output(const std::string& flag, const std::string& path);
  /// Counts only if it is redirected to a file.
  void add_standard_output();
  /// All that one model of `serve` uses.
  void add_server(const Arguments& arguments);

  /// Throws std::invalid_argument if an output is bound to fail, is inside a state folder, or is a
  /// file that has another use, however their paths are spelled. It changes nothing.
  void check() const;

 private:
  enum class Role : std::uint8_t { kInput, kOutput, kStateFolder, kStream };
  struct Use {
    Role role;
    std::string flag;
    std::string path;
  };

  void add(Role role, const std::string& flag, const std::string& path);
  static void check_pair(const Use& written, const Use& other);

  std::vector<Use> uses_;
};

/// FileUses::check() for one output beside some inputs.
void check_output(const std::string& flag, const std::string& output,
                  const std::vector<std::string>& inputs);

/// Checks every output of `replay`, before anything is read.
void check_outputs(const Arguments& arguments);

}  // namespace tauline::cli

#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "storage/state_file.hpp"

namespace tauline::backend {

/// A server's `--save` file, which is replaced only by a state that has gone on from it.
class SavedState {
 public:
  /// Throws InputError if the file exists and is not a state of this model. It changes nothing.
  SavedState(std::filesystem::path path, const Model& model);

  /// Whether the file held a state at the start.
  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] storage::StoredState read(const EngineOptions& options) const;

  /// The lineage that the state folder is to have, given its checkpoint's header and its recovered
  /// engine. Throws InputError if the folder has not gone on from the file.
  [[nodiscard]] std::string lineage_for(const v1::StateHeader& checkpoint,
                                        const Engine& recovered) const;

  /// If something else has written the file meanwhile, saves beside it and throws.
  void write(const Engine& engine, v1::StateHeader header) const;

 private:
  std::filesystem::path path_;
  std::string version_;  // Of the file at the start.
  bool exists_;
};

}  // namespace tauline::backend

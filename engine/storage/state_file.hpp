#pragma once

#include <filesystem>

#include "tauline/engine.hpp"
#include "tauline/v1/state.pb.h"

namespace tauline::storage {

/// Replaces the file at once and durably, or leaves it as it was. `header` brings what a checkpoint
/// adds to the state.
void write_state(const std::filesystem::path& path, const Engine& engine,
                 v1::StateHeader header = {});

struct StoredState {
  Engine engine;
  v1::StateHeader header;
};

/// Throws InputError if the file is damaged. The engine is strict if the stored one was.
[[nodiscard]] StoredState read_state(const std::filesystem::path& path, EngineOptions options);
[[nodiscard]] Model read_model(const std::filesystem::path& path);

/// The content of a state file. `name` stands for it in errors.
[[nodiscard]] std::string state_to_bytes(const Engine& engine, v1::StateHeader header);
[[nodiscard]] StoredState state_from_bytes(std::string_view bytes, const std::string& name,
                                           EngineOptions options);

[[nodiscard]] v1::StoredModel stored(const Model& model);
[[nodiscard]] Model restored(const v1::StoredModel& in);

}  // namespace tauline::storage

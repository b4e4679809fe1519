#pragma once

#include <filesystem>

#include "tauline/engine.hpp"

namespace tauline {

/// Writes the engine's model and all that it has learned. The file is replaced at once, or not at
/// all. Throws std::system_error.
void save(const Engine& engine, const std::filesystem::path& path);

/// Reads a saved state or a server's checkpoint; it goes on as if it had never stopped. Throws
/// InputError if the file is damaged.
[[nodiscard]] Engine load(const std::filesystem::path& path, EngineOptions options = {});

}  // namespace tauline

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tauline/model.hpp"

// The values of flags. Each throws std::invalid_argument, saying what it takes.
namespace tauline::cli {

[[nodiscard]] double number_of(const std::string& text);
[[nodiscard]] std::uint64_t count_of(const std::string& text);
[[nodiscard]] Duration duration_of(const std::string& text);
[[nodiscard]] Duration positive_duration_of(const std::string& text);
[[nodiscard]] std::uint64_t bytes_of(const std::string& text);
[[nodiscard]] double speed_of(std::string text);
[[nodiscard]] std::string delimiter_of(const std::string& text);
[[nodiscard]] std::vector<std::string> list_of(const std::string& text);
void set_half_life(const std::string& text, Model& model);

}  // namespace tauline::cli

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tauline/batch.hpp"

namespace tauline {

/// The names of the inputs, each once.
[[nodiscard]] std::vector<std::string> column_names(std::span<const Input> inputs);

/// Finds a column by its exact name, or else ignoring case, spaces, underscores and hyphens.
/// Throws InputError if two fit equally well.
[[nodiscard]] std::optional<std::size_t> find_column(std::span<const std::string> known,
                                                     std::string_view wanted);
/// Throws InputError, listing the known columns, if there is none.
[[nodiscard]] std::size_t require_column(std::span<const std::string> known,
                                         std::string_view wanted);
[[nodiscard]] std::string list_columns(std::span<const std::string> known);
[[nodiscard]] bool loosely_same(std::string_view a, std::string_view b);

}  // namespace tauline

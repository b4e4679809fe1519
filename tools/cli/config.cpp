#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <set>

#include "cli/commands.hpp"

namespace tauline::cli {
namespace {

std::string text_of(const toml::node& node) {
  if (const toml::array* array = node.as_array()) {
    std::string list;
    for (const toml::node& item : *array) list += (list.empty() ? "" : ",") + text_of(item);
    return list;
  }
  if (node.is_integer()) return std::to_string(node.value_or<std::int64_t>(0));
  if (node.is_floating_point()) return fmt::to_string(node.value_or(0.0));
  if (node.is_string()) return node.value_or<std::string>("");
  throw std::invalid_argument(fmt::format("line {}: a value is a text, a number, a list or true",
                                          node.source().begin.line));
}

/// A model's own keys, over those at the top of the file.
std::vector<std::string> words_of(toml::table flags, const toml::table& own) {
  const std::set<std::string_view> shared = {"http", "memory", "token-file", "tls-cert", "tls-key"};
  for (const auto& [name, value] : own) {
    if (shared.contains(name.str()))
      throw std::invalid_argument(std::string(name.str()) + " belongs at the top of the file");
    flags.insert_or_assign(name, value);
  }
  std::vector<std::string> words;
  for (const auto& [name, value] : flags) {
    if (name == "models" || value.value_exact<bool>() == false) continue;
    words.push_back(
        fmt::format("--{}{}", name.str(), value.is_boolean() ? "" : "=" + text_of(value)));
  }
  return words;
}

}  // namespace

std::vector<std::pair<std::string, Arguments>> read_config(const std::string& path) try {
  const toml::table file = toml::parse_file(path);
  const toml::table* const tables = file["models"].as_table();
  if (tables == nullptr || tables->empty())
    throw std::invalid_argument(path + " has no [models.NAME] table");
  std::vector<std::pair<std::string, Arguments>> models;
  for (const auto& [name, table] : *tables) {
    try {
      if (!table.is_table()) throw std::invalid_argument("it is not a table");
      Arguments arguments = parse_serve_flags(words_of(file, *table.as_table()));
      models.emplace_back(name.str(), std::move(arguments));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("{}: [models.{}]: {}", path, name.str(), error.what()));
    }
  }
  std::ranges::sort(models, {}, [tables](const auto& model) {
    return tables->at(model.first).source().begin.line;
  });
  return models;
} catch (const toml::parse_error& error) {
  throw std::invalid_argument(
      fmt::format("{}: line {}: {}", path, error.source().begin.line, error.description()));
}

}  // namespace tauline::cli

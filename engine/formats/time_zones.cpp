#include "formats/time_zones.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "util/text.hpp"

namespace tauline::formats {
namespace {

struct Abbreviation {
  std::string_view name;
  double hours;
};

constexpr auto kAbbreviations = std::to_array<Abbreviation>({
    {"ACDT", 10.5}, {"ACST", 9.5}, {"ADT", -3},  {"AEDT", 11}, {"AEST", 10}, {"AKDT", -8},
    {"AKST", -9},   {"ART", -3},   {"AWST", 8},  {"BRT", -3},  {"BST", 1},   {"CAT", 2},
    {"CDT", -5},    {"CEST", 2},   {"CET", 1},   {"ChST", 10}, {"EAT", 3},   {"EDT", -4},
    {"EEST", 3},    {"EET", 2},    {"EST", -5},  {"HDT", -9},  {"HKT", 8},   {"HST", -10},
    {"ICT", 7},     {"IDT", 3},    {"JST", 9},   {"KST", 9},   {"MDT", -6},  {"MESZ", 2},
    {"MEST", 2},    {"MET", 1},    {"MEZ", 1},   {"MSK", 3},   {"MST", -7},  {"MYT", 8},
    {"NDT", -2.5},  {"NST", -3.5}, {"NZDT", 13}, {"NZST", 12}, {"PDT", -7},  {"PHT", 8},
    {"PKT", 5},     {"PST", -8},   {"SAST", 2},  {"SGT", 8},   {"TRT", 3},   {"WAT", 1},
    {"WEST", 1},    {"WET", 0},    {"WIB", 7},   {"WIT", 9},   {"WITA", 8},
});
constexpr std::array<std::string_view, 4> kNamesOfUtc = {"Z", "UTC", "GMT", "UT"};
constexpr std::array<std::string_view, 4> kAmbiguous = {"AST", "CST", "IST", "SST"};

}  // namespace

std::optional<absl::TimeZone> find_zone(std::string_view name) {
  // Names come with the data too, and Abseil takes any path and remembers every failure.
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) ||
           std::string_view("/_+-").contains(c);
  };
  if (name.empty() || !absl::ascii_isupper(static_cast<unsigned char>(name[0])) ||
      name.contains("//") || !std::ranges::all_of(name, allowed))
    return std::nullopt;
  const char* const folder = std::getenv("TZDIR");
  const std::filesystem::path path =
      std::filesystem::path(folder != nullptr && *folder != 0 ? folder : "/usr/share/zoneinfo") /
      name;
  std::error_code error;
  absl::TimeZone zone;
  if (!std::filesystem::is_regular_file(path, error) ||
      !absl::LoadTimeZone(std::string(name), &zone))
    return std::nullopt;
  return zone;
}

std::expected<int, std::string_view> offset_of_abbreviation(std::string_view abbreviation,
                                                            std::optional<absl::TimeZone> zone,
                                                            std::int64_t seconds) {
  const auto fits = [abbreviation](std::string_view name) {
    return same_ignoring_case(name, abbreviation);
  };
  if (std::ranges::any_of(kNamesOfUtc, fits)) return 0;
  for (const std::int64_t days : {0, -120, 120}) {
    if (!zone) break;
    const auto info = zone->At(absl::FromUnixSeconds(seconds + (days * 86'400)));
    if (fits(info.zone_abbr)) return info.offset;
  }
  const auto* const known = std::ranges::find_if(kAbbreviations, fits, &Abbreviation::name);
  if (known != kAbbreviations.end()) return static_cast<int>(known->hours * 3600);
  if (std::ranges::any_of(kAmbiguous, fits))
    return std::unexpected("several zones have that abbreviation; name one with --time-zone");
  return std::unexpected("its zone is not known");
}

}  // namespace tauline::formats

#include "sources/position_tracker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "formats/decode.hpp"
#include "sources/file_positions.hpp"
#include "sources/file_reader.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::sources {
namespace {

// The first record is part of it, since many hosts may send a file of the same path.
std::string file_name_of(const std::string& path, const v1::Frame& first) {
  const std::string_view data = first.text().data();
  const std::string text = path + '\0' +
                           (first.has_text() ? std::string(trimmed(data.substr(0, data.find('\n'))))
                                             : first.batch().SerializeAsString());
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// A fault ends the file here. The real reading reports it.
std::optional<v1::Frame> next_sound_frame(FileReader& reader) try {
  return reader.next();
} catch (const InputError&) {
  return std::nullopt;
}

/// Reads on from the file's first frame, as far as the checksum reaches.
bool matches(const v1::FilePosition& known, std::optional<v1::Frame> frame, FileReader& reader) {
  PositionTracker tracker({});
  for (; frame; frame = next_sound_frame(reader)) {
    const std::uint64_t left = known.checksum_end() - tracker.position().end();
    if (frame->has_text() && length_of(*frame) > left)
      frame->mutable_text()->mutable_data()->resize(left);
    tracker.stamp(*frame);
    if (tracker.position().end() >= known.checksum_end())
      return tracker.position().checksum() == known.checksum();
  }
  return false;
}

std::string normal_path(const std::filesystem::path& path) {
  return (std::filesystem::current_path() / path).lexically_normal();
}

}  // namespace

PositionTracker::PositionTracker(const std::filesystem::path& path,
                                 const std::optional<v1::FilePosition>& resumed,
                                 std::vector<std::string> columns)
    : path_(normal_path(path)),
      columns_(std::move(columns)),
      skipped_(resumed ? resumed->end() : 0) {
  std::random_device device;
  position_.set_generation(resumed ? resumed->generation()
                                   : std::uniform_int_distribution<std::uint64_t>()(device));
  if (!checksum_) throw std::bad_alloc();
  XXH3_64bits_reset(checksum_.get());
}

bool PositionTracker::stamp(v1::Frame& frame) {
  if (position_.file().empty()) position_.set_file(file_name_of(path_, frame));
  const std::string batch = frame.has_text() ? "" : frame.batch().SerializeAsString();
  const std::string& bytes = frame.has_text() ? frame.text().data() : batch;
  XXH3_64bits_update(checksum_.get(), bytes.data(), bytes.size());
  skip_cut_line(frame.text(), position_.end());
  position_.set_end(position_.end() + length_of(frame));
  position_.set_checksum(XXH3_64bits_digest(checksum_.get()));
  position_.set_checksum_end(position_.end());
  *frame.mutable_position() = position_;
  drop_before(skipped_, frame);
  return frame.has_batch() || !frame.text().data().empty();
}

void PositionTracker::skip_cut_line(const v1::Text& text, std::uint64_t start) {
  const std::string_view data = text.data();
  if (skipped_ <= start || skipped_ >= start + data.size()) return;
  const std::size_t cut = skipped_ - start;
  const std::size_t line = data.rfind('\n', cut - 1) + 1;
  if (line == cut) return;
  v1::Frame part;
  *part.mutable_text() = text;
  part.mutable_text()->set_data(std::string(data.substr(line, cut - line)));
  std::vector<Input> inputs;
  inputs.reserve(columns_.size());
  for (const std::string& name : columns_) inputs.push_back({name, Input::Kind::kText});
  const Batch batch = formats::decode(part, inputs);
  const auto has_value = [](const Batch::Column& column) { return !column.text(0).empty(); };
  if (batch.size() > 0 && std::ranges::all_of(batch.columns, has_value))
    skipped_ = start + std::min(data.find('\n', cut), data.size() - 1) + 1;
}

std::optional<v1::FilePosition> find_position(const std::filesystem::path& path, const File& file,
                                              const formats::Splitter& splitter,
                                              const PositionLookup& lookup) {
  Control control;
  FileReader reader(File(file.descriptor(), file.path()), splitter, false, control);
  std::optional<v1::Frame> first = next_sound_frame(reader);
  std::optional<v1::FilePosition> known;
  if (first) known = lookup(file_name_of(normal_path(path), *first));
  if (known && !matches(*known, std::move(first), reader)) known.reset();
  file.seek(0);
  return known;
}

}  // namespace tauline::sources

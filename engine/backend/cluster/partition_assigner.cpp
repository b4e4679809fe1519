#include "backend/cluster/partition_assigner.hpp"

#include <algorithm>

#include "backend/cluster/names.hpp"
#include "backend/cluster/part_position.hpp"
#include "formats/decode.hpp"
#include "formula/key.hpp"
#include "tauline/error.hpp"

namespace tauline::cluster {
namespace {

// When spreading, each stretch of a file of this size goes to the next partition. If this changed,
// a file that is sent again would be counted twice in part.
constexpr std::uint64_t kSpreadBlockBytes = 64U << 10U;
constexpr std::size_t kBytesForLineEnd = 4;  // A varint, at worst.

/// Consecutive lines of a text.
struct Lines {
  std::string_view data;
  std::span<const std::uint64_t> ends;  // In the file; empty without a position.
};

/// Removes up to `count` lines from the start of `rest`, and returns them.
Lines take_lines(Lines& rest, std::uint64_t count) {
  std::size_t size = 0;
  std::size_t taken = 0;
  for (; taken < count && size < rest.data.size(); ++taken)
    size = std::min(rest.data.find('\n', size), rest.data.size() - 1) + 1;
  taken = std::min(taken, rest.ends.size());
  const Lines lines{rest.data.substr(0, size), rest.ends.first(taken)};
  rest = {rest.data.substr(size), rest.ends.subspan(taken)};
  return lines;
}

/// Collects the lines of one frame for one partition.
class TextPart {
 public:
  [[nodiscard]] bool empty() const { return data_.empty(); }
  [[nodiscard]] std::size_t bytes_with(const Lines& more) const {
    return data_.size() + more.data.size() +
           (kBytesForLineEnd * (line_ends_.size() + more.ends.size()));
  }

  void append(const Lines& lines) {
    data_ += lines.data;
    if (!data_.ends_with('\n')) data_ += '\n';
    line_ends_.append_range(lines.ends);
  }

  /// The Producer joins nothing to a part without a final line break.
  void remove_final_line_breaks() {
    const std::size_t size = data_.find_last_not_of('\n') + 1;
    const std::size_t empty_lines = data_.size() - size - 1;
    if (!line_ends_.empty()) line_ends_.resize(line_ends_.size() - empty_lines);
    data_.resize(size);
  }

  /// Leaves this empty.
  v1::Frame finish(const v1::Frame& whole) {
    v1::Frame part;
    v1::Text& text = *part.mutable_text();
    *text.mutable_dialect() = whole.text().dialect();
    text.set_header(whole.text().header());
    if (whole.text().has_default_time()) text.set_default_time(whole.text().default_time());
    text.set_first_line(1);
    text.set_data(std::exchange(data_, {}));
    if (!line_ends_.empty())
      *part.mutable_position() = position_of_lines(whole.position(), line_ends_);
    line_ends_.clear();
    return part;
  }

 private:
  std::string data_;
  std::vector<std::uint64_t> line_ends_;
};

}  // namespace

PartitionAssigner::PartitionAssigner(const Model& model, const Options& options)
    : plan_(model), types_(plan_), options_(options) {}

Outcome PartitionAssigner::assign(const v1::Frame& frame, std::uint64_t turn,
                                  const PartHandler& take) {
  if (frame.has_position()) check_file_name(frame.position().file());
  if (frame.text().first_line() > INT64_MAX) throw InputError("the first line is out of range");
  Batch batch = formats::decode(frame, plan_.inputs);
  batch.arrival = 0;  // The broker sets the real one.
  Records::check_shape(plan_, batch);
  static_cast<void>(types_.observe(plan_, batch));
  const Records records(plan_, types_.categories(), batch);
  Outcome outcome{records.good.size(), batch.rejections};
  outcome.rejections.append_range(records.rejections);
  std::ranges::stable_sort(outcome.rejections, {}, &Rejection::line);
  frame.has_text() ? assign_text(frame, batch, turn, take) : assign_batch(frame, batch, turn, take);
  return outcome;
}

std::uint32_t PartitionAssigner::spread_partition(const v1::Frame& frame, std::uint64_t turn,
                                                  std::uint64_t block) const {
  if (frame.has_position())
    turn = partition_of(frame.position().file(), options_.partitions) + block;
  return static_cast<std::uint32_t>(turn % options_.partitions);
}

void PartitionAssigner::assign_text(const v1::Frame& frame, const Batch& batch, std::uint64_t turn,
                                    const PartHandler& take) const {
  const std::vector<std::uint64_t> line_ends = absolute_line_ends(frame);
  std::vector<TextPart> parts(options_.partitions);
  const auto emit = [&](std::uint32_t partition) {
    if (!parts[partition].empty()) take(partition, parts[partition].finish(frame));
  };
  Row row = 0;
  auto rejection = batch.rejections.begin();
  const auto next_row_line = [&] { return row < batch.size() ? batch.lines[row] : UINT64_MAX; };
  const auto next_record_line = [&] {
    return std::min(next_row_line(),
                    rejection != batch.rejections.end() ? rejection->line : UINT64_MAX);
  };
  const std::uint32_t first_block = spread_partition(frame, turn, 0);
  std::string key_buffer;
  const auto partition_for = [&](const Lines& record, std::optional<Row> its_row) -> std::uint32_t {
    if (!options_.spread)
      return its_row ? partition_of(key_of(plan_, batch, *its_row, key_buffer), options_.partitions)
                     : 0;
    const std::uint64_t block = record.ends.empty() ? 0 : record.ends.front() / kSpreadBlockBytes;
    return static_cast<std::uint32_t>((first_block + block) % options_.partitions);
  };

  // A record runs from its own line to that of the next.
  Lines rest{frame.text().data(), line_ends};
  std::uint64_t line = next_record_line();
  take_lines(rest, line - frame.text().first_line());
  while (!rest.data.empty()) {
    const std::optional<Row> its_row = next_row_line() == line ? std::optional(row) : std::nullopt;
    while (next_row_line() == line) ++row;
    while (rejection != batch.rejections.end() && rejection->line == line) ++rejection;
    const Lines record = take_lines(rest, next_record_line() - line);
    line = next_record_line();
    const std::uint32_t partition = partition_for(record, its_row);
    TextPart& part = parts[partition];
    if (!its_row || part.bytes_with(record) > options_.max_part_bytes) emit(partition);
    part.append(record);
    if (its_row) continue;
    // A line that makes no row travels alone: an open quote in it would swallow what follows.
    part.remove_final_line_breaks();
    emit(partition);
  }
  for (std::uint32_t partition = 0; partition < options_.partitions; ++partition) emit(partition);
}

void PartitionAssigner::assign_batch(const v1::Frame& frame, const Batch& batch, std::uint64_t turn,
                                     const PartHandler& take) const {
  std::vector<std::vector<int>> rows(options_.partitions);
  const std::uint32_t spread_to = spread_partition(frame, turn, frame.position().end());
  std::string key_buffer;
  for (Row row = 0; row < batch.size(); ++row) {
    const std::uint32_t partition =
        options_.spread ? spread_to
                        : partition_of(key_of(plan_, batch, row, key_buffer), options_.partitions);
    rows[partition].push_back(static_cast<int>(row));
  }
  for (std::uint32_t partition = 0; partition < options_.partitions; ++partition)
    assign_rows(frame, rows[partition], partition, take);
}

void PartitionAssigner::assign_rows(const v1::Frame& frame, std::span<const int> rows,
                                    std::uint32_t partition, const PartHandler& take) const {
  if (rows.empty()) return;
  v1::Frame part;
  for (const v1::Column& column : frame.batch().columns()) {
    v1::Column& copy = *part.mutable_batch()->add_columns();
    copy.set_name(column.name());
    for (const int row : rows) {
      if (!column.numbers().empty()) copy.add_numbers(column.numbers(row));
      if (!column.texts().empty()) copy.add_texts(column.texts(row));
      if (!column.integers().empty()) copy.add_integers(column.integers(row));
    }
  }
  if (rows.size() > 1 && part.ByteSizeLong() > options_.max_part_bytes) {
    assign_rows(frame, rows.first(rows.size() / 2), partition, take);
    assign_rows(frame, rows.subspan(rows.size() / 2), partition, take);
    return;
  }
  if (frame.has_position()) {
    *part.mutable_position() =
        position_of_rows(frame.position(), static_cast<std::uint32_t>(rows.back()));
  }
  take(partition, std::move(part));
}

}  // namespace tauline::cluster

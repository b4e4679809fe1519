#include "backend/cluster/partition_assigner.hpp"

#include "backend/cluster/names.hpp"
#include "formats/decode.hpp"
#include "formula/key.hpp"

namespace tauline::cluster {

PartitionAssigner::PartitionAssigner(const Model& model, std::uint32_t partitions,
                                     std::size_t most_bytes)
    : plan_(model), types_(plan_), partitions_(partitions), most_bytes_(most_bytes) {}

Outcome PartitionAssigner::assign(const v1::Frame& frame, std::optional<std::uint32_t> all_to,
                                  const PartHandler& take) {
  Batch batch = formats::decode(frame, plan_.inputs);
  batch.arrival = 0;  // The broker sets the real one.
  Records::check_shape(plan_, batch);
  static_cast<void>(types_.observe(plan_, batch));
  const Records records(plan_, types_.categories(), batch);
  Outcome outcome{records.good.size(), batch.rejections};
  std::ranges::copy(records.rejections, std::back_inserter(outcome.rejections));
  std::ranges::stable_sort(outcome.rejections, {}, &Rejection::line);

  // The one after the last row is for lines that make no row.
  std::vector<std::uint32_t> partition_of_row(batch.size() + 1, all_to.value_or(0));
  std::string room;
  for (Row row = 0; !all_to && row < batch.size(); ++row)
    partition_of_row[row] = partition_of(key_of(plan_, batch, row, room), partitions_);
  if (frame.has_text()) {
    assign_text(frame.text(), batch, partition_of_row, take);
    return outcome;
  }
  std::vector<std::vector<int>> rows(partitions_);
  for (std::size_t row = 0; row < batch.size(); ++row)
    rows[partition_of_row[row]].push_back(static_cast<int>(row));
  for (std::uint32_t partition = 0; partition < partitions_; ++partition)
    assign_rows(frame.batch(), rows[partition], partition, take);
  return outcome;
}

void PartitionAssigner::assign_text(const v1::Text& text, const Batch& batch,
                                    std::span<const std::uint32_t> partition_of_row,
                                    const PartHandler& take) const {
  std::vector<std::string> texts(partitions_);
  const auto emit = [&](std::uint32_t partition, bool alone) {
    if (texts[partition].empty()) return;
    v1::Frame frame;
    v1::Text& part = *frame.mutable_text();
    *part.mutable_dialect() = text.dialect();
    part.set_header(text.header());
    if (text.has_default_time()) part.set_default_time(text.default_time());
    part.set_first_line(1);
    if (!texts[partition].ends_with('\n')) texts[partition] += '\n';
    // Nothing is joined to a frame without a final line break.
    if (alone) texts[partition].resize(texts[partition].find_last_not_of('\n') + 1);
    part.set_data(std::exchange(texts[partition], {}));
    take(partition, std::move(frame));
  };

  // A record runs from its own line to that of the next.
  std::string_view rest = text.data();
  std::uint64_t line = text.first_line();
  const auto take_until = [&](std::uint64_t end) {
    std::size_t size = 0;
    for (; line < end && size < rest.size(); ++line)
      size = std::min(rest.find('\n', size), rest.size() - 1) + 1;
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  };
  std::size_t row = 0;
  auto unfit = batch.rejections.begin();
  const auto next_row = [&] { return row < batch.size() ? batch.lines[row] : UINT64_MAX; };
  const auto next_line = [&] {
    return std::min(next_row(), unfit != batch.rejections.end() ? unfit->line : UINT64_MAX);
  };
  take_until(next_line());
  while (!rest.empty()) {
    // A line with an open quote must not swallow its new neighbours.
    const bool alone = next_row() != line;
    const std::uint32_t partition = partition_of_row[alone ? batch.size() : row];
    while (next_row() == line) ++row;
    while (unfit != batch.rejections.end() && unfit->line == line) ++unfit;
    const std::string_view record = take_until(next_line());
    if (alone || texts[partition].size() + record.size() > most_bytes_) emit(partition, false);
    texts[partition] += record;
    if (alone) emit(partition, true);
  }
  for (std::uint32_t partition = 0; partition < partitions_; ++partition) emit(partition, false);
}

void PartitionAssigner::assign_rows(const v1::RecordBatch& records, std::span<const int> rows,
                                    std::uint32_t partition, const PartHandler& take) const {
  if (rows.empty()) return;
  v1::Frame frame;
  for (const v1::Column& column : records.columns()) {
    v1::Column& part = *frame.mutable_batch()->add_columns();
    part.set_name(column.name());
    for (const int row : rows) {
      if (!column.numbers().empty()) part.add_numbers(column.numbers(row));
      if (!column.texts().empty()) part.add_texts(column.texts(row));
      if (!column.integers().empty()) part.add_integers(column.integers(row));
    }
  }
  if (rows.size() == 1 || frame.ByteSizeLong() <= most_bytes_)
    return take(partition, std::move(frame));
  assign_rows(records, rows.first(rows.size() / 2), partition, take);
  assign_rows(records, rows.subspan(rows.size() / 2), partition, take);
}

}  // namespace tauline::cluster

#include "storage/state_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "storage/archive.hpp"
#include "storage/blocks.hpp"
#include "storage/format1.hpp"
#include "tauline/state.hpp"

namespace tauline {
namespace storage {
namespace {

namespace fs = std::filesystem;

}  // namespace

v1::StoredModel stored(const Model& model) {
  v1::StoredModel out;
  out.set_y(model.y);
  out.mutable_x()->Add(model.x.begin(), model.x.end());
  out.mutable_taus()->Add(model.taus.begin(), model.taus.end());
  out.mutable_by()->Add(model.by.begin(), model.by.end());
  out.set_time(model.time);
  out.set_weight(model.weight);
  out.set_intercept(model.regression.intercept);
  out.set_ridge(model.regression.ridge);
  out.set_window(model.window.count());
  out.set_every(model.every.count());
  out.set_lateness(model.lateness.count());
  out.set_half_life(model.half_life.count());
  out.set_half_life_records(model.half_life_records);
  out.set_expire(model.expire.count());
  out.set_max_keys(model.max_keys);
  out.set_adaptive_lateness(model.adaptive_lateness);
  out.set_time_zone(model.time_zone);
  out.set_horizon(model.horizon.count());
  return out;
}

Model restored(const v1::StoredModel& in) {
  Model model{.y = in.y(),
              .x = {in.x().begin(), in.x().end()},
              .taus = {in.taus().begin(), in.taus().end()},
              .by = {in.by().begin(), in.by().end()},
              .time = in.time(),
              .weight = in.weight(),
              .regression = {in.intercept(), in.ridge()},
              .window = Duration(in.window()),
              .every = Duration(in.every()),
              .half_life = Duration(in.half_life()),
              .half_life_records = in.half_life_records(),
              .expire = Duration(in.expire()),
              .lateness = Duration(in.lateness()),
              .max_keys = in.max_keys(),
              .time_zone = in.time_zone(),
              .horizon = Duration(in.horizon())};
  model.adaptive_lateness =
      in.has_adaptive_lateness()
          ? in.adaptive_lateness()
          : model.lateness.count() > 0 && model.lateness == default_lateness(model);
  return model;
}

namespace {

[[noreturn]] void refuse(const BlockReader& reader, BlockReader::Result result) {
  const bool short_file =
      result == BlockReader::Result::kEnd || result == BlockReader::Result::kCutShort;
  throw InputError(fmt::format("{} is {} at byte {}", reader.path().string(),
                               short_file ? "cut short" : "damaged", reader.offset()),
                   InputError::Code::kDamaged);
}

void read_block(BlockReader& reader, google::protobuf::MessageLite& message) {
  if (const auto result = reader.next(); result != BlockReader::Result::kBlock)
    refuse(reader, result);
  reader.parse(message);
}

void write_blocks(const Engine& engine, v1::StateHeader& header,
                  const std::function<void(std::string_view)>& write) {
  const Pipeline& pipeline = Pipeline::of(engine);
  *header.mutable_model() = stored(pipeline.plan().model);
  save_fields(pipeline, *header.mutable_engine());
  header.set_series(pipeline.series().size());
  std::string bytes = first_line(kStateFile);
  std::uint64_t number = 0;
  append_block(header, number++, bytes);
  v1::Fields fields;
  for (const auto& [key, series] : pipeline.series()) {
    fields.Clear();
    save_fields(series, fields);
    append_block(fields, number++, bytes);
    if (bytes.size() < (1U << 20U)) continue;
    write(bytes);
    bytes.clear();
  }
  write(bytes);
}

StoredState read_blocks(BlockReader reader, EngineOptions options) {
  v1::StateHeader header;
  read_block(reader, header);
  options.strict = options.strict || header.strict();
  Engine engine(restored(header.model()), std::move(options));
  Pipeline& pipeline = Pipeline::of(engine);
  const auto load_part = [&reader](const v1::Fields& fields, auto migrate, auto& value) {
    try {
      return reader.version() == 1 ? load_fields(migrate(fields), value)
                                   : load_fields(fields, value);
    } catch (const InputError& error) {
      throw error.in(reader.path());
    }
  };
  load_part(header.engine(), migrate_format1_pipeline, pipeline);
  v1::Fields fields;
  for (std::uint64_t i = 0; i < header.series(); ++i) {
    read_block(reader, fields);
    Series series;
    if (load_part(fields, migrate_format1_series, series))
      series.retrain_forecaster(pipeline.plan(), pipeline.layout());
    pipeline.restore(std::move(series));
  }
  if (reader.next() != BlockReader::Result::kEnd) refuse(reader, BlockReader::Result::kDamaged);
  return {std::move(engine), std::move(header)};
}

}  // namespace

void write_state(const fs::path& path, const Engine& engine, v1::StateHeader header) {
  if (fs::exists(path) && !fs::is_regular_file(path)) {
    throw InputError(fmt::format("cannot save to {}: it is not a regular file", path.string()));
  }
  replace_file(path, [&](const File& file) {
    write_blocks(engine, header, [&file](std::string_view bytes) { file.write(bytes); });
  });
}

StoredState read_state(const fs::path& path, EngineOptions options) {
  return read_blocks(BlockReader(path, kStateFile, 0), std::move(options));
}

std::string state_to_bytes(const Engine& engine, v1::StateHeader header) {
  std::string all;
  write_blocks(engine, header, [&all](std::string_view bytes) { all += bytes; });
  return all;
}

StoredState state_from_bytes(std::string_view bytes, const std::string& name,
                             EngineOptions options) {
  return read_blocks(BlockReader(File::of(bytes, name), kStateFile, 0), std::move(options));
}

Model read_model(const fs::path& path) {
  BlockReader reader(path, kStateFile, 0);
  v1::StateHeader header;
  read_block(reader, header);
  return restored(header.model());
}

}  // namespace storage

void save(const Engine& engine, const std::filesystem::path& path) {
  storage::write_state(path, engine);
}

Engine load(const std::filesystem::path& path, EngineOptions options) {
  Engine engine = storage::read_state(path, options).engine;
  options.exact = engine.options().exact;
  engine.reconfigure(engine.model(), std::move(options));
  return engine;
}

}  // namespace tauline

#include "storage/format1.hpp"

#include <vector>

#include "storage/archive.hpp"

namespace tauline::storage {
namespace {

/// The layout of some stored fields.
struct Shape {
  enum class Type : std::uint8_t { kIntegers, kDoubles, kFloat, kText, kList, kArray, kSection };
  Type type;
  int number = 1;  // How many; for a section, its kind.
  std::vector<Shape> parts;
};

Shape integers(int count) { return {Shape::Type::kIntegers, count}; }
Shape doubles(int count) { return {Shape::Type::kDoubles, count}; }
/// Also an optional value.
Shape list_of(std::vector<Shape> item) { return {Shape::Type::kList, 0, std::move(item)}; }
Shape section_of(v1::Section::Kind kind, std::vector<Shape> members) {
  return {Shape::Type::kSection, kind, std::move(members)};
}

// These two describe files that exist. They must never follow a change in the code.
Shape pipeline_shape() {
  const Shape column_types = list_of({integers(1)});
  const Shape rejected{Shape::Type::kArray, 13, {integers(1)}};
  return section_of(v1::Section::PIPELINE, {column_types, integers(1), rejected, integers(7)});
}

Shape series_shape() {
  using v1::Section;
  const Shape text{Shape::Type::kText};
  const Shape integer_list = list_of({integers(1)});
  const Shape double_list = list_of({doubles(1)});
  const Shape float_list = list_of({{Shape::Type::kFloat}});
  const Shape pages = list_of({double_list});

  const Shape design = section_of(
      Section::DESIGN,
      {list_of({list_of({text})}), list_of({list_of({integer_list, integers(1)})}), integers(1)});
  const Shape backlog =
      section_of(Section::BACKLOG, {integers(1), pages, double_list, integer_list});
  const Shape forecaster = section_of(
      Section::FORECASTER,
      {integers(1), double_list,               // Predictors and levels.
       double_list, double_list, double_list,  // Waiting rows.
       integers(4), doubles(28),               // Counters, units, rates and recent residuals.
       double_list, double_list, list_of({integers(2), doubles(1)}),  // The preconditioner...
       doubles(1), double_list, double_list, double_list,             // ...and its moments.
       list_of({doubles(68)}), list_of({doubles(8)})});               // Ensembles and slopes.
  const Shape least_squares = section_of(
      Section::LEAST_SQUARES,
      {integers(1), doubles(3), double_list, double_list, double_list, double_list, double_list});
  const Shape sample = section_of(
      Section::ROW_SAMPLE, {integers(1), double_list, doubles(1), integers(3), pages, double_list,
                            float_list, float_list, doubles(1), integers(1)});
  const Shape sketch = section_of(Section::QUANTILE_SKETCH,
                                  {integers(1), double_list, doubles(4), list_of({doubles(2)}),
                                   integers(1), integer_list, integer_list, double_list});
  const Shape exceedances = list_of({integers(2), doubles(2)});
  const Shape summary =
      section_of(Section::SUMMARY,
                 {integers(1), sample, list_of({sketch, least_squares}), list_of({doubles(3)}),
                  integers(1), exceedances, integers(1), exceedances});
  const Shape timeline =
      section_of(Section::TIMELINE, {list_of({integers(3), summary}), integers(7)});
  const Shape lags = list_of({double_list});
  return section_of(Section::SERIES, {text, design, integers(1), list_of({backlog}), lags,
                                      forecaster, list_of({least_squares}), timeline, integers(1)});
}

template <class Value>
Value next_plain(Loader& from) {
  Value value{};
  from(value);
  return value;
}

void copy_shape(const Shape& shape, Loader& from, v1::Fields& to) {
  const auto copy_parts = [&](std::size_t times, v1::Fields& out) {
    for (std::size_t i = 0; i < times; ++i) {
      for (const Shape& part : shape.parts) copy_shape(part, from, out);
    }
  };
  switch (shape.type) {
    case Shape::Type::kIntegers:
      for (int i = 0; i < shape.number; ++i) to.add_integers(next_plain<std::int64_t>(from));
      return;
    case Shape::Type::kDoubles:
      for (int i = 0; i < shape.number; ++i) to.add_doubles(next_plain<double>(from));
      return;
    case Shape::Type::kFloat:
      return to.add_floats(next_plain<float>(from));
    case Shape::Type::kText:
      return to.add_texts(next_plain<std::string>(from));
    case Shape::Type::kList:
      return copy_parts(Saver(to).length(from.length(0)), to);
    case Shape::Type::kArray:  // It had no length, and becomes a list.
      return copy_parts(Saver(to).length(static_cast<std::size_t>(shape.number)), to);
    case Shape::Type::kSection:
      v1::Section& section = *to.add_sections();
      section.set_kind(static_cast<v1::Section::Kind>(shape.number));
      section.set_version(1);
      return copy_parts(1, *section.mutable_fields());
  }
}

v1::Fields migrate(const Shape& shape, const v1::Fields& flat) {
  Loader from(flat);
  v1::Fields sectioned;
  copy_shape(shape, from, sectioned);
  from.require_all_read();
  return sectioned;
}

}  // namespace

v1::Fields migrate_format1_pipeline(const v1::Fields& flat) {
  return migrate(pipeline_shape(), flat);
}

v1::Fields migrate_format1_series(const v1::Fields& flat) {
  static const Shape kShape = series_shape();
  return migrate(kShape, flat);
}

}  // namespace tauline::storage

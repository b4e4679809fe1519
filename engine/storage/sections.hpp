#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/pipeline.hpp"
#include "tauline/v1/state.pb.h"

// The types that are stored as sections. Raise a version whenever the members that the type's
// serialize() names change in number, order or meaning; docs/storage.md gives the steps.
namespace tauline::storage {

struct SectionType {
  v1::Section::Kind kind;
  std::uint32_t version;
  /// An older version is not read: the series trains a new one from its summaries.
  bool retrained = false;
};

template <class Value>
inline constexpr std::optional<SectionType> kSectionOf;

template <>
inline constexpr std::optional<SectionType> kSectionOf<Pipeline>{{v1::Section::PIPELINE, 2}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<Series>{{v1::Section::SERIES, 2}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<Design>{{v1::Section::DESIGN, 2}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<Backlog>{{v1::Section::BACKLOG, 1}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<Timeline>{{v1::Section::TIMELINE, 2}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<Summary>{{v1::Section::SUMMARY, 1}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<SeriesForecaster>{
    {v1::Section::FORECASTER, 2, true}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<RowSample>{{v1::Section::ROW_SAMPLE, 2}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<QuantileSketch>{
    {v1::Section::QUANTILE_SKETCH, 1}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<LeastSquares>{
    {v1::Section::LEAST_SQUARES, 2}};
template <>
inline constexpr std::optional<SectionType> kSectionOf<SeriesBaseline>{{v1::Section::BASELINE, 1}};

}  // namespace tauline::storage

add_library(tauline_proto STATIC
  tauline/v1/cluster.proto tauline/v1/comparison.proto tauline/v1/dashboard.proto tauline/v1/ingest.proto
  tauline/v1/prediction.proto tauline/v1/snapshot.proto tauline/v1/state.proto)
protobuf_generate(TARGET tauline_proto IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(tauline_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
set_target_properties(tauline_proto PROPERTIES EXPORT_NAME proto)
target_link_libraries(tauline_proto PUBLIC protobuf::libprotobuf)
set_target_properties(tauline_proto PROPERTIES UNITY_BUILD OFF)
tauline_optimise_lightly(tauline_proto)

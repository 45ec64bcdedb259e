#include "shardwave/loaders/options/data_spec.h"

namespace shardwave {
namespace {

constexpr const char* kDataSpecFormat = "shardwave-data";
constexpr int kDataSpecVersion = 1;

}  // namespace

Json to_json(DataSpec spec) {
  Json document{{"format", kDataSpecFormat}, {"version", kDataSpecVersion}, {"sources", Json::array()}};
  for (const SourceSpec& source : spec.sources) document["sources"].push_back(to_json(source));
  document["loader"] = to_json(changed_options(options_of(spec.loader), default_loader_options()));
  return document;
}

DataSpec data_spec_from(const Json& document, const std::string& file) {
  check_format(document, kDataSpecFormat, kDataSpecVersion, file);
  try {
    DataSpec spec{.loader = loader_options_from(document.value("loader", Json()))};
    for (const Json& source : document.value("sources", Json()))
      spec.sources.push_back(source_spec_from(source));
    return spec;
  } catch (const UsageError& error) {
    throw DataError({.file = file}, error.finding(), error.remedy());
  }
}

LoaderSource open_source(SourceSpec spec, const Observer& observer) {
  spec.open.observer = observer;
  return {Dataset(spec.path, spec.open), spec.weight, spec.where};
}

std::vector<LoaderSource> open_sources(const DataSpec& spec) {
  std::vector<LoaderSource> sources;
  sources.reserve(spec.sources.size());
  for (const SourceSpec& source : spec.sources) sources.push_back(open_source(source, spec.loader.observer));
  return sources;
}

}  // namespace shardwave

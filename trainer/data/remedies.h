#pragma once

#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/config/train_config.h"

namespace shardwave {

/// The remedy of `error`, with the keys of `config` in place of the loader's options and the tools' flags.
std::string remedy_in_keys(const Error& error, const TrainConfig& config);

/// Returns `work()`. A fault in the data or its settings is thrown again with a remedy that a config can
/// follow.
template <class Work>
auto naming_keys(const TrainConfig& config, const Work& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    throw UsageError(error.place(), error.finding(), remedy_in_keys(error, config));
  } catch (const DataError& error) {
    throw DataError(error.place(), error.finding(), remedy_in_keys(error, config));
  }
}

}  // namespace shardwave

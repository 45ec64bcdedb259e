#pragma once

namespace shardwave {

class Settings;
struct TrainConfig;

/// Reads the keys of the `data` section that all recipes have.
void read_data(Settings& settings, TrainConfig& config);

}  // namespace shardwave

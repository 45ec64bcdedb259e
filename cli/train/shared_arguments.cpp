#include <fmt/core.h>

#include "shardwave/cli/terminal/console.h"
#include "shardwave/cli/train/commands.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/trainer/device/choice.h"

namespace shardwave::cli {

DeviceKind take_device(DeviceKind wanted, const Ranks& ranks) {
  const Observer observer = ranks.rank == 0 ? console_observer() : Observer();
  const DeviceKind found = find_device(wanted, ranks, observer);
  try {
    choose_device(found, ranks);
  } catch (const IoError& error) {
    // One rank of several cannot leave the others' device.
    if (wanted != DeviceKind::kAuto || ranks.world_size > 1) throw;
    observer.warn(fmt::format("running on the CPU: {}; {}", error.finding(), error.remedy()));
    return DeviceKind::kCpu;
  }
  return found;
}

void ModelArguments::declare(Arguments& arguments) {
  arguments.value(
      "RUN", "",
      "A run folder, a checkpoint such as RUN/best, an exported file, or for `sample` a pretrained codec",
      path);
  arguments.add_repeatable("key=value", "", "Settings that replace the run's",
                           [this](const std::string& setting) { options.overrides.push_back(setting); });
  arguments.value("--weights", "live|ema", "Default: the EMA, if the run kept one", options.weights,
                  {.choices = {"live", "ema"}});
  arguments.value("--ema-width", "W", "Synthesise this relative width from a post-hoc EMA",
                  options.ema_width);
}

TrainedModel ModelArguments::open(const Ranks& ranks) const {
  ModelOptions observed = options;
  if (ranks.rank == 0) observed.observer = console_observer();
  TrainedModel model(path, observed);
  spell_options(as_keys_of(model.config()));
  model.take_threads(cpus_per_rank(ranks));
  return model;
}

DeviceKind ModelArguments::device() const { return device_among(options.overrides); }

const char* name_of(Weights weights) { return weights == Weights::kEma ? "ema" : "live"; }

}  // namespace shardwave::cli

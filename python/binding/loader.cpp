#include <nanobind/stl/tuple.h>

#include <chrono>

#include "bindings.h"
#include "dataset.h"
#include "mapped_rows.h"
#include "shardwave/sharder/launchers/launch.h"
#include "shardwave/sharder/launchers/lone_share.h"
#include "shared_loader.h"

namespace shardwave::python {
namespace {

using namespace nb::literals;
using Step = std::optional<std::int64_t>;

/// A dataset, its weight and its conditions.
using GivenSource = std::tuple<OpenDataset*, std::optional<double>, std::vector<std::string>>;

/// A loader's threads may let go of it last, and they cannot take the GIL to free a Python object.
struct MapHandle {
  std::shared_ptr<MappedRows> rows;
};

TransformPtr transform_of(nb::handle given) {
  if (nb::isinstance<MapHandle>(given)) return nb::cast<const MapHandle&>(given).rows;
  return TransformList::from_json(Json::array({json_from_python(given, "a transform")})).at(0);
}

Job open_loader(const std::vector<GivenSource>& given, nb::handle keywords, const nb::list& transforms,
                bool lends) {
  LoaderOptions options = loader_options_from(json_from_python(keywords, "options"));
  for (const nb::handle transform : transforms) options.transforms.push_back(transform_of(transform));
  std::vector<ChannelPtr> channels{new_channel()};
  options.observer = observer_of(channels.front());
  const auto lent = lends ? std::make_shared<LentBuffers>() : nullptr;
  if (lent) options.allocate = [lent](std::size_t bytes) { return lent->take(bytes); };
  std::vector<LoaderSource> sources;
  for (const auto& [opened, weight, where] : given) {
    sources.push_back({opened->dataset, weight, where});
    channels.push_back(opened->channel);
  }
  const auto open = [=](const Job::OnCaller&) -> Job::Result {
    const auto loader = std::make_shared<Loader>(sources, options);
    return
        [=] { return nb::cast(new SharedLoader(std::move(*loader), lent), nb::rv_policy::take_ownership); };
  };
  return {channels, open};
}

nb::object launched_ranks(bool requires_rank) {
  const Launch launch = launch_from_environment();
  return nb::make_tuple(requires_rank ? std::optional(launch.required_rank()) : launch.rank,
                        launch.world_size);
}

/// Gives False if another thread took the batch that was ready, and None at the end of an epoch.
/// Loader::next_endless() is not used, since at the end of an epoch wait() does not cover it.
nb::object take_batch(SharedLoader& self, bool passes_end) {
  std::optional<Batch> batch;
  const bool was_ready = self.use([&](Loader& loader) {
    if (!loader.wait({})) return false;
    batch = loader.next();
    if (batch && passes_end && loader.epoch() != batch->epoch) loader.next();
    return true;
  });
  if (!was_ready) return nb::bool_(false);
  if (!batch) return nb::none();
  const nb::dict arrays;
  for (const auto& [name, array] : batch->arrays) {
    arrays[text_to_python(name)] = array_to_python(
        array, self.lent() != nullptr ? self.lent()->owner_of(array.bytes().data()) : nb::object());
  }
  const nb::dict texts;
  for (const auto& [name, values] : batch->texts) {
    nb::list list;
    for (const std::string& value : values) list.append(text_to_python(value));
    texts[text_to_python(name)] = list;
  }
  nb::list bad_rows;
  for (const BadRow& bad : batch->bad_rows)
    bad_rows.append(
        nb::make_tuple(bad.slot, bad.source, bad.row, bad.substitute, text_to_python(bad.fault.what())));
  return nb::make_tuple(arrays, texts, bad_rows,
                        nb::make_tuple(batch->step, batch->epoch, batch->first_slot, batch->global_size));
}

nb::object state_dict(SharedLoader& self, Step consumed) {
  return json_to_python(self.use(
      [&](Loader& loader) { return consumed ? loader.state_dict(*consumed) : loader.state_dict(); }));
}

void load_state_dict(SharedLoader& self, nb::handle given, bool new_data, bool new_weights,
                     bool new_transforms) {
  const Json state = json_from_python(given, "state");
  self.use([&](Loader& loader) { loader.load_state_dict(state, {new_data, new_weights, new_transforms}); });
}

nb::list plan(SharedLoader& self, std::int64_t step) {
  nb::list crops;
  for (const PlannedCrop& crop : self.use([&](Loader& loader) { return loader.plan(step); }))
    crops.append(nb::make_tuple(crop.slot, crop.source, crop.row, crop.start_s));
  return crops;
}

nb::list classes(SharedLoader& self, const std::string& field) {
  nb::list names;
  for (const std::string& name : self.use([&](Loader& loader) { return loader.classes(field); }))
    names.append(text_to_python(name));
  return names;
}

nb::object cache_sizes(SharedLoader& self) {
  const auto [least, whole_share] = self.use([](Loader& loader) { return loader.cache_sizes(); });
  return nb::make_tuple(least, whole_share);
}

nb::object timings(SharedLoader& self) {
  const LoaderTimings all = self.use([](Loader& loader) { return loader.timings(); });
  return nb::make_tuple(all.batches, all.rows, all.substitutions, all.source_bytes, all.fetch_s, all.read_s,
                        all.decode_s, all.augment_s, all.convert_s, all.wait_s, all.threads, all.transform_s);
}

template <class Result>
auto bound(Result (Loader::*method)() const) {
  return
      [method](SharedLoader& self) { return self.use([&](Loader& loader) { return (loader.*method)(); }); };
}

template <class... Arguments>
auto bound(void (Loader::*method)(Arguments...)) {
  return [method](SharedLoader& self, Arguments... arguments) {
    self.use([&](Loader& loader) { (loader.*method)(arguments...); });
  };
}

}  // namespace

void bind_loader(nb::module_& module) {
  module.def("open_loader", open_loader);
  module.def("launched_ranks", launched_ranks);
  module.def("refuse_lone_share", [](const OpenDataset& opened) { refuse_lone_share(opened.dataset); });
  module.def("check_transform", [](nb::handle given) { transform_of(given); });
  nb::class_<MapHandle>(module, "MappedRows")
      .def("__init__",
           [](MapHandle* self, nb::handle settings, bool is_random) {
             new (self) MapHandle{std::make_shared<MappedRows>(json_from_python(settings, "Map"), is_random)};
           })
      .def("add_worker", [](const MapHandle& self, int socket) { self.rows->add_worker(socket); })
      .def("hang_up", [](const MapHandle& self) { self.rows->hang_up(); });
  nb::class_<SharedLoader>(module, "Loader")
      .def("wait",
           [](SharedLoader& self, double seconds) {
             const auto patience =
                 std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
             return self.use([&](Loader& loader) { return loader.wait(patience); });
           })
      .def("take", take_batch)
      .def("step", bound(&Loader::step))
      .def("epoch", bound(&Loader::epoch))
      .def("steps_per_epoch", bound(&Loader::steps_per_epoch))
      .def("sample_rate", bound(&Loader::sample_rate))
      .def("channels", bound(&Loader::channels))
      .def("seek", bound(&Loader::seek))
      .def("skip_steps", bound(&Loader::skip_steps))
      .def("exclude_rows", bound(&Loader::exclude_rows), "rows"_a, "source"_a, "from_step"_a.none())
      .def("set_weights", bound(&Loader::set_weights), "weights"_a, "from_step"_a.none())
      .def("state_dict", state_dict, "consumed"_a.none())
      .def("load_state_dict", load_state_dict, "state"_a.none(), "new_data"_a, "new_weights"_a,
           "new_transforms"_a)
      .def("plan", plan)
      .def("classes", classes)
      .def("outlines", bound(&Loader::outlines))
      .def("cache_sizes", cache_sizes)
      .def("timings", timings)
      .def("close", &SharedLoader::close)
      .def("take_orders",
           [](SharedLoader& self) {
             return self.lent() != nullptr ? self.lent()->take_orders() : std::vector<std::size_t>();
           })
      .def("offer", [](SharedLoader& self, nb::handle owner, std::uintptr_t address, std::size_t bytes) {
        self.lent()->offer(owner, address, bytes);
      });
}

}  // namespace shardwave::python

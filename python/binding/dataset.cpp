#include "dataset.h"

#include <optional>

#include "bindings.h"
#include "gil.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/inspect/rows/row_view.h"
#include "shardwave/inspect/summary/summary.h"

namespace shardwave::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

template <class Work>
Job job_on_source(nb::handle given, const Work& work) {
  const ChannelPtr channel = new_channel();
  OpenOptions options{.observer = observer_of(channel)};
  read_keywords(options_of(options), given);
  return Job({channel}, [=](const Job::OnCaller&) -> Job::Result { return work(options, channel); });
}

struct SharedOpening {
  explicit SharedOpening(std::size_t sources) : opening(std::make_shared<Opening>(sources)) {}

  std::shared_ptr<Opening> opening;
};

/// `for_loader` may be null.
Job open_dataset(const Path& source, nb::handle given, const SharedOpening* for_loader) {
  const std::shared_ptr<Opening> opening = for_loader != nullptr ? for_loader->opening : nullptr;
  return job_on_source(given, [source, opening](const OpenOptions& options, const ChannelPtr& channel) {
    std::optional<Opening::Scope> scope;
    if (opening) scope.emplace(opening);
    return [opened = OpenDataset{Dataset(source, options), channel}] { return nb::cast(opened); };
  });
}

Job summarise_split(const Path& source, nb::handle given) {
  return job_on_source(given, [source](const OpenOptions& options, const ChannelPtr&) {
    return [summary = summarise(source, options.split, options)] { return json_to_python(summary); };
  });
}

/// Gives "audio", "text", or the type of an array column, which is "array" if its rows differ in that.
Job index_column(const OpenDataset& opened, const std::string& name) {
  return Job({opened.channel}, [dataset = opened.dataset, name](const Job::OnCaller&) -> Job::Result {
    const Column& column = dataset.column(name);
    std::string_view kind = column.as_audio() != nullptr ? "audio" : "text";
    if (const auto* arrays = column.as_arrays())
      kind = arrays->summary().dtype ? name_of(*arrays->summary().dtype) : "array";
    return [kind] { return text_to_python(kind); };
  });
}

nb::object read_array(const OpenDataset& opened, std::uint64_t row, const std::string& column,
                      nb::handle given) {
  ViewOptions view;
  read_keywords(options_of(view), given);
  return array_to_python(without_gil([&] { return read_value(opened.dataset, row, column, view).array; }));
}

nb::object read_text(const OpenDataset& opened, std::uint64_t row, const std::string& column) {
  return text_to_python(without_gil([&] {
    const auto& texts = opened.dataset.text(column);
    return naming_row(row, [&] { return texts.read(row, local_storage()); });
  }));
}

nb::object audio_format(const OpenDataset& opened, std::uint64_t row, const std::string& column) {
  const AudioFormat format =
      without_gil([&] { return naming_row(row, [&] { return opened.dataset.audio(column).format(row); }); });
  return nb::make_tuple(format.sample_rate_hz, format.channels, format.frames);
}

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::class_<SharedOpening>(module, "Opening").def(nb::init<std::size_t>());
  module.def("open_dataset", open_dataset, "source"_a, "options"_a, "opening"_a.none() = nb::none());
  module.def("summarise", summarise_split, "source"_a, "options"_a);
  // Python checks the rows that it passes.
  nb::class_<OpenDataset>(module, "Dataset")
      .def_prop_ro("source", [](const OpenDataset& self) { return text_to_python(self.dataset.source()); })
      .def_prop_ro("format", [](const OpenDataset& self) { return self.dataset.format(); })
      .def_prop_ro("split", [](const OpenDataset& self) { return self.dataset.split(); })
      .def_prop_ro("splits", [](const OpenDataset& self) { return self.dataset.splits(); })
      .def_prop_ro("joins_splits", [](const OpenDataset& self) { return self.dataset.traits().joins_splits; })
      .def_prop_ro("rows", [](const OpenDataset& self) { return self.dataset.rows(); })
      .def_prop_ro("columns", [](const OpenDataset& self) { return self.dataset.column_names(); })
      .def("metas",
           [](const OpenDataset& self, std::uint64_t row) {
             return json_to_python(without_gil([&] { return self.dataset.metas().row(row); }));
           })
      .def("index_column", index_column)
      .def("read_array", read_array)
      .def("read_text", read_text)
      .def("audio_format", audio_format);
}

}  // namespace shardwave::python

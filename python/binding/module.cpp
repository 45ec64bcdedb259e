#include "bindings.h"
#include "exit.h"
#include "job.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/options/source_spec.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "shardwave/sharder/stage/stage.h"
#include "shared_loader.h"
#include "values.h"

namespace shardwave::python {
namespace {

void raise(const char* kind, const Error& error) {
  using namespace nb::literals;
  const Place& place = error.place();
  const nb::object type = nb::module_::import_("shardwave._errors").attr(kind);
  const nb::object raised = type(
      text_to_python(error.what()), "file"_a = place.file.empty() ? nb::none() : text_to_python(place.file),
      "line"_a = place.line, "row"_a = place.row, "finding"_a = text_to_python(error.finding()),
      "remedy"_a = text_to_python(error.remedy()));
  PyErr_SetObject(type.ptr(), raised.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const DataError& error) {
    raise("DataError", error);
  } catch (const UsageError& error) {
    raise("UsageError", error);
  } catch (const Error& error) {
    raise("IoError", error);
  } catch (const std::filesystem::filesystem_error& error) {
    raise("IoError",
          IoError({.file = error.path1()}, error.code().message(), "check the path and its permissions"));
  }
}

nb::object described(const OptionTable& table) {
  Json rows = Json::object();
  for (const Option& row : table) {
    constexpr std::array kTypes{"bool", "int", "float", "str", "Path", "Any"};
    constexpr std::array kForms{"one", "list", "pair", "map"};
    rows[row.id] = {
        {"default", row.get()},
        {"help", row.help},
        {"type", row.allowed.is_size ? "int | str" : kTypes.at(static_cast<std::size_t>(row.type))},
        {"form", kForms.at(static_cast<std::size_t>(row.form))},
        {"choices", row.allowed.choices},
        {"is_recorded", row.effect != Effect::kNone},
        {"is_for_training", row.effect == Effect::kAugmentation}};
  }
  return json_to_python(rows);
}

nb::dict option_tables() {
  LoaderOptions loader;
  PrepareOptions prepare;
  StageOptions stage;
  NodeOptions node;
  nb::dict tables;
  tables["open"] = described(options_of(stage.source));
  tables["loader"] = described(options_of(loader));
  tables["prepare"] = described(options_of(prepare));
  tables["stage"] = described(options_of(node) + options_of(stage));
  return tables;
}

}  // namespace
}  // namespace shardwave::python

NB_MODULE(_core, module) {
  using namespace shardwave::python;
  // A daemon thread may well hold a loader when Python exits.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = SHARDWAVE_VERSION;
  Py_AtExit([] {
    SharedLoader::stop_all();
    skip_teardown_under_threads();
  });
  module.def("option_tables", option_tables);
  module.def("transform_options", [] { return json_to_python(shardwave::built_in_transform_options()); });
  Job::bind(module);
  bind_dataset(module);
  bind_loader(module);
  bind_sharder(module);
}

#include "shardwave/cli/commands/loader_arguments.h"

#include <fmt/core.h>

#include "shardwave/cli/terminal/common_arguments.h"

namespace shardwave::cli {

void LoaderArguments::declare(Arguments& arguments, std::initializer_list<std::string_view> taken) {
  table_ = without(without(options_of(options_), {"split", "root"}), taken);
  arguments.heading("The loader");
  declare_table(arguments);
}

void LoaderArguments::declare_for_one_row(Arguments& arguments) {
  const OptionTable all = options_of(options_);
  for (const char* id : {"transforms", "seed", "speeds", "silence_db", "peak_db", "loudness_lufs", "gain_db",
                         "polarity_probability", "channel_swap_probability"})
    table_.push_back(option_in(all, id));
  arguments.heading("As the loader delivers it");
  declare_table(arguments);
}

void LoaderArguments::declare_table(Arguments& arguments) {
  for (const Option& row : table_) {
    arguments.add(row, [this](const Option& changed) {
      if (given.contains(changed.id) && !Arguments::repeats(changed))
        throw UsageError({}, option(changed.id) + " is given twice", "leave one out");
      given[changed.id] = changed.get();
    });
  }
  arguments.add_repeatable("--set", "NAME=VALUE", "Any of these by its name, like gain_db=[-6,6]",
                           [this](const std::string& setting) { set(setting); });
}

void LoaderArguments::set(const std::string& setting) {
  const std::size_t sign = setting.find('=');
  if (sign == std::string::npos)
    throw UsageError({}, fmt::format("--set cannot be '{}'", setting), "write it like shuffle=uniform");
  const std::string id = setting.substr(0, sign);
  const std::string text = setting.substr(sign + 1);
  if (id == "where" || (default_loader_options().contains(id) && !to_json(table_).contains(id)))
    throw UsageError({}, fmt::format("--set does not take '{}'", id), "pass " + option(id));
  if (given.contains(id)) throw UsageError({}, option(id) + " is given twice", "leave one out");
  const Option& row = option_in(table_, id);
  if (const Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false); value.is_discarded()) {
    row.set_text(text);
  } else {
    read_options(table_, {{id, value}});
  }
  given[id] = row.get();
}

void print_partners(const Json& partners) {
  for (const Json& partner : partners) {
    const std::string start =
        partner["start_s"].is_null() ? "" : fmt::format(" from {:.3f} s", partner["start_s"].get<double>());
    print_line(fmt::format("    with row {}{}  {}", to_text(partner["row"]), start,
                           partner["file"].get<std::string>()));
  }
}

}  // namespace shardwave::cli

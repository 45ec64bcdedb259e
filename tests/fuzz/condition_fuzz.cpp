#include <cstdint>
#include <string>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/metas/condition.h"
#include "shardwave/dataio/table/nested_fields.h"

// The first line is a condition, whose field may be nested, and the rest a value.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string input(reinterpret_cast<const char*>(data), size);
  const std::string value = input.substr(input.find('\n') + 1);
  const Json row{{"a", {{"b", Json::array({{{"c", 1}}, Json::array({2, 3})})}}}, {"a.b", value}};
  try {
    const Condition condition(
        input.substr(0, input.find('\n')), [](const std::string& name) { return name == "a"; }, false);
    condition.is_met_by(value);
    condition.is_met_by(value_at(row, condition.field()));
    if (condition.is_met_by(Json()) != condition.is_negated()) __builtin_trap();
  } catch (const UsageError&) {
    return 0;
  }
  return 0;
}

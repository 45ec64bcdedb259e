#pragma once

#include <cfloat>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/json.h"

namespace shardwave {

/// What an option does to the batches of a job. From kSamples on, a state records it and a resume checks it.
enum class Effect : std::uint8_t {
  kNone,
  kSamples,
  kDraws,         ///< It says how often rows come, so a single pass over the rows cannot have it.
  kAugmentation,  ///< It is for training only.
};

/// What an option may be, beyond what its type says.
struct Allowed {
  double least = -DBL_MAX;
  double most = DBL_MAX;
  /// For an enum, in the order of its enumerators.
  std::vector<std::string> choices;
  /// It may be written like "20GB".
  bool is_size = false;
  /// Its items may hold commas, so each takes a flag of its own.
  bool is_repeated = false;
};

/// A row of a table of options. It reads and writes one member, which must outlive it.
class Option {
 public:
  /// A kStructure has to_json() and from_json(), and checks itself.
  enum class Type : std::uint8_t { kBool, kWhole, kNumber, kText, kPath, kStructure };
  enum class Form : std::uint8_t { kOne, kList, kPair, kMap };

  template <class Member>
  Option(Member& member, std::string its_id, std::string its_help, Allowed limits = {},
         Effect its_effect = Effect::kNone)
      : id(std::move(its_id)),
        help(std::move(its_help)),
        allowed(std::move(limits)),
        effect(its_effect),
        get_([&member](const Option& self) { return self.json_of(member); }),
        put_([&member](const Option& self, const Json& value) { self.assign(member, value); }) {
    describe<Member>();
  }

  /// Null if it is unset or empty text. Enums go by name.
  Json get() const { return get_(*this); }
  /// One value serves for a list of one, and null unsets. Throws UsageError for one that is not allowed.
  void set(const Json& value) const { put_(*this, checked(value, false)); }
  /// The same as people type it: "true", "1e5", "2,4", "[2, 4]" or "name=value".
  void set_text(std::string_view text) const;
  /// For items that are apart already.
  void set_texts(std::span<const std::string> items) const;
  /// For a member that was set directly.
  void check() const { checked(get(), false); }

  std::string id;
  std::string help;
  Allowed allowed;
  Effect effect;
  Type type = Type::kText;
  Form form = Form::kOne;
  /// What errors call it. Empty: as the front end spells its id.
  std::string name;

 private:
  template <class Value>
  static constexpr bool kIsStructure = requires(Json json) { Value::from_json(json); };
  template <class Value>
  static constexpr bool kIsText = std::is_convertible_v<Value, std::string>;
  template <class Value>
  static constexpr bool kIsOptional = requires(Value value) { value.has_value(); };
  template <class Value>
  static constexpr bool kIsMap = requires { typename Value::mapped_type; };
  template <class Value>
  static constexpr bool kIsList = !kIsText<Value> && requires(Value value) { value.emplace_back(); };

  template <class Value>
  void describe() {
    if constexpr (kIsStructure<Value>) {
      type = Type::kStructure;
    } else if constexpr (kIsOptional<Value> || kIsList<Value>) {
      if constexpr (kIsList<Value>) form = Form::kList;
      describe<typename Value::value_type>();
    } else if constexpr (kIsMap<Value>) {
      form = Form::kMap;
      describe<typename Value::mapped_type>();
    } else if constexpr (requires { typename Value::first_type; }) {
      form = Form::kPair;
      describe<typename Value::first_type>();
    } else if constexpr (std::is_integral_v<Value>) {
      type = std::is_same_v<Value, bool> ? Type::kBool : Type::kWhole;
      whole_range_ = {std::numeric_limits<Value>::min(), std::numeric_limits<Value>::max()};
    } else if constexpr (std::is_floating_point_v<Value>) {
      type = Type::kNumber;
    } else if constexpr (std::is_same_v<Value, std::filesystem::path>) {
      type = Type::kPath;
    }
  }

  template <class Value>
  Json json_of(const Value& value) const {
    if constexpr (kIsStructure<Value>) {
      return value.to_json();
    } else if constexpr (kIsOptional<Value>) {
      return value ? json_of(*value) : Json();
    } else if constexpr (kIsMap<Value>) {
      Json object = Json::object();
      for (const auto& [key, item] : value) object[key] = json_of(item);
      return object;
    } else if constexpr (std::is_enum_v<Value>) {
      return allowed.choices.at(static_cast<std::size_t>(value));
    } else if constexpr (kIsText<Value>) {
      return value.empty() ? Json() : Json(std::string(value));
    } else {
      return value;
    }
  }

  template <class Value>
  void assign(Value& out, const Json& value) const {
    out = Value();
    if (value.is_null()) return;
    if constexpr (kIsStructure<Value>) {
      out = Value::from_json(value);
    } else if constexpr (kIsOptional<Value>) {
      assign(out.emplace(), value);
    } else if constexpr (kIsMap<Value>) {
      for (const auto& item : value.items()) assign(out[item.key()], item.value());
    } else if constexpr (std::is_enum_v<Value>) {
      out = static_cast<Value>(place_of_choice(value));
    } else {
      out = value.get<std::conditional_t<kIsText<Value>, std::string, Value>>();
    }
  }

  Json checked(const Json& value, bool is_typed) const;
  Json checked_item(const Json& given, bool is_typed) const;
  Json checked_number(const Json& given, bool is_typed) const;
  std::size_t place_of_choice(const Json& value) const;
  [[noreturn]] void refuse(const Json& value, const std::string& remedy) const;

  std::pair<std::int64_t, std::uint64_t> whole_range_;
  std::function<Json(const Option&)> get_;
  std::function<void(const Option&, const Json&)> put_;
};

/// Each struct of options has one `options_of`, from which its JSON, flags, keywords and keys follow.
using OptionTable = std::vector<Option>;

OptionTable operator+(OptionTable table, const OptionTable& more);
OptionTable without(OptionTable table, std::initializer_list<std::string_view> ids);
/// Throws UsageError for an id that the table lacks.
const Option& option_in(const OptionTable& table, std::string_view id);

/// Sets the options that `object` names. Null leaves one as it is.
void read_options(const OptionTable& table, const Json& object);
Json to_json(const OptionTable& table);
/// Those whose values are not the ones in `defaults`.
OptionTable changed_options(OptionTable table, const Json& defaults);

}  // namespace shardwave

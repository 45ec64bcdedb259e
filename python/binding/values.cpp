#include "values.h"

#include <fmt/core.h>
#include <nanobind/ndarray.h>
#include <unistd.h>

#include <algorithm>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::python {
namespace {

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

[[noreturn]] void refuse_value(const std::string& name, nb::handle value) {
  throw UsageError({}, fmt::format("{} cannot be {}", name, excerpt(nb::repr(value).c_str())),
                   "check its type and range");
}

Json integer_from_python(nb::handle value, const std::string& name) {
  const nb::object integer = checked(PyNumber_Index(value.ptr()));
  if (std::uint64_t natural = 0; nb::try_cast(integer, natural)) return natural;
  if (std::int64_t negative = 0; nb::try_cast(integer, negative)) return negative;
  refuse_value(name, value);
}

DType dtype_named(const std::string& name) {
  const std::vector<std::string> names = dtype_names();
  if (const auto found = std::ranges::find(names, name); found != names.end())
    return static_cast<DType>(found - names.begin());
  throw UsageError({}, fmt::format("values of the type '{}' cannot be stored", name),
                   "make arrays of numbers");
}

}  // namespace

nb::object text_to_python(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

nb::object json_to_python(const Json& value) {
  if (value.is_object()) {
    nb::dict object;
    for (const auto& item : value.items()) object[text_to_python(item.key())] = json_to_python(item.value());
    return object;
  }
  if (value.is_array()) {
    nb::list list;
    for (const Json& item : value) list.append(json_to_python(item));
    return list;
  }
  if (value.is_string()) return text_to_python(value.get_ref<const std::string&>());
  if (value.is_boolean()) return nb::bool_(value.get<bool>());
  if (value.is_number_unsigned()) return nb::int_(value.get<std::uint64_t>());
  if (value.is_number_integer()) return nb::int_(value.get<std::int64_t>());
  if (value.is_number_float()) return nb::float_(value.get<double>());
  return nb::none();
}

Json json_from_python(nb::handle value, const std::string& name) {
  if (value.is_none()) return nullptr;
  if (nb::isinstance<nb::bool_>(value)) return value.is(Py_True);
  if (nb::hasattr(value, "items")) {
    Json object = Json::object();
    for (const nb::handle item : value.attr("items")()) {
      const auto key = nb::cast<std::string>(nb::str(nb::object(item[0])));
      object[key] = json_from_python(nb::object(item[1]), key);
    }
    return object;
  }
  if (nb::isinstance<nb::str>(value) || nb::hasattr(value, "__fspath__")) {
    const nb::object text = checked(PyOS_FSPath(value.ptr()));
    const nb::bytes bytes(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
    return std::string(bytes.c_str(), bytes.size());
  }
  if (nb::hasattr(value, "tolist")) return json_from_python(value.attr("tolist")(), name);
  if (PyIndex_Check(value.ptr()) != 0) return integer_from_python(value, name);
  if (nb::hasattr(value, "__float__")) return nb::cast<double>(value);
  if (PySequence_Check(value.ptr()) == 0 || nb::isinstance<nb::bytes>(value)) refuse_value(name, value);
  Json list = Json::array();
  for (const nb::handle item : value) list.push_back(json_from_python(item, name));
  return list;
}

nb::object array_to_python(const Array& array, nb::object memory) {
  struct Held {
    Array array;
    pid_t process;
  };
  if (!memory.is_valid()) {
    const nb::capsule owner(new Held{array, ::getpid()}, [](void* pointer) noexcept {
      // The memory goes back to a pool, whose lock a thread may have held when the process forked.
      if (auto* held = static_cast<Held*>(pointer); held->process == ::getpid()) delete held;
    });
    memory = nb::cast(nb::ndarray<nb::numpy, std::uint8_t, nb::ndim<1>>(array.bytes().data(),
                                                                        {array.bytes().size()}, owner));
  }
  return nb::make_tuple(memory, text_to_python(name_of(array.dtype())), array.shape());
}

Array array_from_python(nb::handle parts) {
  const auto bytes = nb::cast<nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>>(parts[0]);
  Array array(dtype_named(nb::cast<std::string>(parts[1])), nb::cast<Shape>(parts[2]));
  if (bytes.size() != array.bytes().size()) throw std::logic_error("an array's shape and bytes disagree");
  std::copy_n(reinterpret_cast<const std::byte*>(bytes.data()), bytes.size(), array.bytes().data());
  return array;
}

void read_keywords(const OptionTable& table, nb::handle keywords) {
  read_options(table, json_from_python(keywords, "options"));
}

}  // namespace shardwave::python

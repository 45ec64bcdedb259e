#include "mapped_rows.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <mutex>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave::python {
namespace {

/// The worker has gone, or the loader was closed.
struct HungUp : std::exception {};

void send_all(int socket, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) throw HungUp();
    bytes = bytes.subspan(static_cast<std::size_t>(std::max<ssize_t>(0, sent)));
  }
}

void receive_all(int socket, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t received = ::recv(socket, bytes.data(), bytes.size(), MSG_WAITALL);
    if (received == 0 || (received < 0 && errno != EINTR)) throw HungUp();
    bytes = bytes.subspan(static_cast<std::size_t>(std::max<ssize_t>(0, received)));
  }
}

void send_row(int socket, const Example& example, RandomKey key) {
  Json values = example.fields;
  values.update({{"row", example.row}, {"source", example.source}, {"start_s", example.start_s}});
  if (!example.audio.empty()) values["sample_rate"] = example.sample_rate_hz;
  // What the batch has under a name comes first, such as a text field called "source".
  for (const auto& [name, text] : example.texts) values[name] = valid_utf8(text);
  Json forms = Json::array();
  std::vector<std::span<const std::byte>> pieces;
  for (const auto& [name, samples, memory] : example.audio) {
    forms.push_back({name, "float32", Shape{samples.channels, samples.frames}});
    for (int c = 0; c < samples.channels; ++c) pieces.push_back(std::as_bytes(samples.channel(c)));
  }
  std::vector<Array> arrays;
  for (const auto& [name, stored] : example.arrays) {
    // numpy has no bfloat16.
    const Array& array = arrays.emplace_back(
        stored.array.dtype() == DType::kBFloat16 ? cast(stored.array, DType::kFloat32) : stored.array);
    forms.push_back({name, name_of(array.dtype()), array.shape()});
    pieces.emplace_back(array.bytes());
  }
  // A row that takes the place of a rejected one must not get the same draws.
  const std::string head =
      to_text({{"seed", key.with(example.row).bits()}, {"values", values}, {"arrays", forms}});
  send_all(socket, record_bytes(std::uint64_t{head.size()}));
  send_all(socket, bytes_of(head));
  for (const std::span<const std::byte> piece : pieces) send_all(socket, piece);
}

struct Reply {
  Json head;
  std::vector<Array> arrays;
};

Reply receive_reply(int socket) {
  std::uint64_t size = 0;
  receive_all(socket, std::as_writable_bytes(std::span(&size, 1)));
  std::string head(size, '\0');
  receive_all(socket, std::as_writable_bytes(std::span(head)));
  Reply reply{Json::parse(head)};
  const std::vector<std::string> names = dtype_names();
  for (const Json& form : reply.head["arrays"]) {
    const auto dtype =
        static_cast<DType>(std::ranges::find(names, form.at("dtype").get<std::string>()) - names.begin());
    receive_all(socket, reply.arrays.emplace_back(dtype, form.at("shape").get<Shape>()).bytes());
  }
  return reply;
}

void replace_audio(Example::Audio& audio, const Array& given) {
  Planar& own = audio.samples;
  const Shape shape = given.shape().size() == 1 ? Shape{1, given.shape()[0]} : given.shape();
  if (shape.size() != 2 || shape[0] != own.channels || shape[1] > own.frames || !is_floating(given.dtype())) {
    throw UsageError(
        {},
        fmt::format("Map made '{}' {} ({}), which does not fit its float32 ({}, {})", audio.name,
                    name_of(given.dtype()), fmt::join(given.shape(), ", "), own.channels, own.frames),
        "keep its channels and make it no longer, or give the new values another name");
  }
  own.frames = shape[1];
  const Array floats = cast(given, DType::kFloat32);
  for (int c = 0; c < own.channels; ++c)
    std::ranges::copy(floats.values<float>().subspan(c * own.frames, own.frames), own.channel(c).begin());
}

void take_array(Example& example, const Json& form, const Array& array) {
  const std::string name = form.at("name");
  if (Example::Audio* audio = example.find_audio(name)) {
    replace_audio(*audio, array);
    return;
  }
  Example::Values values{.array = array, .time_axis = form.at("time_axis"), .padding = form.at("padding")};
  // Values that take the place of others are padded as those are.
  if (const auto old = example.arrays.find(name);
      old != example.arrays.end() && old->second.array.shape().size() == array.shape().size()) {
    const bool has_same_shape = old->second.array.shape() == array.shape();
    values = {array, old->second.time_axis, has_same_shape ? old->second.length : std::nullopt,
              old->second.room, values.padding};
  }
  if (!form.at("room").is_null()) values.room = form.at("room");
  example.texts.erase(name);
  example.arrays.insert_or_assign(name, std::move(values));
}

}  // namespace

/// Gives each call a worker of its own.
class MappedRows::Workers {
 public:
  Workers() = default;
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { std::ranges::for_each(all_, ::close); }

  void add(int socket) {
    const std::scoped_lock lock(mutex_);
    all_.push_back(socket);
    idle_.push_back(socket);
    freed_.notify_one();
  }

  void hang_up() {
    const std::scoped_lock lock(mutex_);
    has_hung_up_ = true;
    for (const int socket : all_) ::shutdown(socket, SHUT_RDWR);
    freed_.notify_all();
  }

  Reply call(const Example& example, RandomKey key) {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return !idle_.empty() || has_hung_up_; });
    if (has_hung_up_) throw HungUp();
    const int socket = idle_.back();
    idle_.pop_back();
    lock.unlock();
    // Also after a fault, so that no call waits for a worker that has gone.
    const auto give_back = [this](const int* own) {
      const std::scoped_lock relocked(mutex_);
      idle_.push_back(*own);
      freed_.notify_one();
    };
    const std::unique_ptr<const int, decltype(give_back)> turn(&socket, give_back);
    try {
      send_row(socket, example, key);
      return receive_reply(socket);
    } catch (...) {
      ::shutdown(socket, SHUT_RDWR);  // Half a message may be left in it.
      throw;
    }
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<int> all_;
  std::vector<int> idle_;
  bool has_hung_up_ = false;
};

MappedRows::MappedRows(Json settings, bool is_random)
    : settings_(std::move(settings)), is_random_(is_random), workers_(std::make_shared<Workers>()) {}

void MappedRows::add_worker(int socket) { workers_->add(socket); }

void MappedRows::hang_up() { workers_->hang_up(); }

TransformPtr MappedRows::fit(ExampleForm& form) const {
  for (const char* setting : {"padding", "pad_to"}) {
    for (const auto& [name, value] : settings_.at(setting).items()) {
      if (!form.has_audio(name) && std::ranges::count(form.stored_arrays, name) == 0) continue;
      throw UsageError({}, fmt::format("Map's {} names '{}', which the loader pads itself", setting, name),
                       "return its values under another name, and name that");
    }
  }
  form.is_open = true;
  return nullptr;
}

void MappedRows::apply(Example& example, std::span<const Planar> /*partners*/, RandomKey key) const {
  Reply reply;
  try {
    reply = workers_->call(example, key);
  } catch (const HungUp&) {
    throw IoError(
        {},
        fmt::format("the process that ran Map's {} has died", settings_.at("function").get<std::string>()),
        "it crashed or was killed, perhaps for its memory; make the loader again, and load its state");
  }
  if (const Json fault = reply.head.value("fault", Json()); !fault.is_null()) {
    if (fault.at("is_bad_row") == true) throw DataError({}, fault.at("finding"), fault.at("remedy"));
    throw UsageError({}, fault.at("finding"), fault.at("remedy"));
  }
  example.is_rejected = reply.head.contains("is_rejected");
  for (std::size_t i = 0; i < reply.arrays.size(); ++i)
    take_array(example, reply.head["arrays"][i], reply.arrays[i]);
  for (const auto& [name, text] : reply.head["texts"].items()) {
    example.arrays.erase(name);
    example.texts.insert_or_assign(name, text.get<std::string>());
  }
}

}  // namespace shardwave::python

// Messages on the socket between the harness and a worker: a length, a tag, then the fields.
// Both ends come from one build, so the encoding has no version.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/enum_names.hpp"

namespace opsweep::wire {

// A plugin wrote over the worker's memory, or to its socket.
struct Garbled : std::runtime_error {
  Garbled() : std::runtime_error("a garbled message") {}
};

struct Header {
  std::uint32_t size = 0;  // of what follows
  std::uint32_t tag = 0;
};

// A string or a vector of numbers, which is copied as one block.
template <class T>
concept Numbers = std::is_arithmetic_v<std::remove_pointer_t<decltype(std::declval<T>().data())>>;

// A message lists its fields once, in `void fields(auto& io) { io(a, b); }`, for both of these.
class Writer {
 public:
  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }
  std::string bytes;

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (Numbers<T>) {
      put(static_cast<std::uint32_t>(value.size()));
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
    } else if constexpr (requires { value.begin(); }) {
      put(static_cast<std::uint32_t>(value.size()));
      for (const auto& item : value) put(item);
    } else {
      const_cast<T&>(value).fields(*this);
    }
  }
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (take(fields), ...);
  }

 private:
  template <class T>
  void take(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      if (bytes_.size() < sizeof value) throw Garbled();
      std::memcpy(&value, bytes_.data(), sizeof value);
      bytes_.remove_prefix(sizeof value);
      if constexpr (NamedEnum<T>) {
        if (static_cast<std::size_t>(value) >= enum_names(value).size()) throw Garbled();
      }
    } else if constexpr (Numbers<T>) {
      std::uint32_t count = 0;
      take(count);
      const std::size_t size = count * sizeof value[0];
      if (size > bytes_.size()) throw Garbled();
      value.resize(count);
      if (size != 0) std::memcpy(value.data(), bytes_.data(), size);
      bytes_.remove_prefix(size);
    } else if constexpr (requires { value.begin(); }) {
      std::uint32_t count = 0;
      take(count);
      if (count > bytes_.size()) throw Garbled();
      value.resize(count);
      for (auto& item : value) take(item);
    } else {
      value.fields(*this);
    }
  }

  std::string_view bytes_;
};

template <class Message>
std::string encode(const Message& message) {
  Writer writer;
  writer.bytes.reserve(512);
  writer(std::uint32_t{0}, Message::tag, message);
  const auto size = static_cast<std::uint32_t>(writer.bytes.size() - sizeof(Header));
  std::memcpy(writer.bytes.data(), &size, sizeof size);
  return std::move(writer.bytes);
}

struct Packet {
  std::uint32_t tag = 0;
  std::string body;

  template <class Message>
  bool is() const {
    return tag == Message::tag;
  }

  // Overwrites an earlier message, and reuses its memory.
  template <class Message>
  void read_into(Message& message) const {
    if (!is<Message>()) throw Garbled();
    Reader{body}(message);
  }

  template <class Message>
  Message as() const {
    Message message;
    read_into(message);
    return message;
  }
};

// Moves the first whole packet out of `received`, if there is one.
inline bool take_packet(std::string& received, Packet& packet) {
  Header header;
  if (received.size() < sizeof header) return false;
  Reader{received}(header.size, header.tag);
  if (header.size > 1 << 26) throw Garbled();
  if (received.size() < sizeof header + header.size) return false;
  packet = {header.tag, received.substr(sizeof header, header.size)};
  received.erase(0, sizeof header + header.size);
  return true;
}

}  // namespace opsweep::wire

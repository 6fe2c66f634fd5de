#include "harness/arrays/zip.hpp"

#include <fmt/core.h>

#define ZLIB_CONST
#include <zlib.h>

#include "core/error.hpp"
#include "harness/arrays/spill.hpp"

namespace opsweep {
namespace {

constexpr std::uint64_t stored_method = 0;
constexpr std::uint64_t deflate_method = 8;
constexpr std::uint64_t most_deflation = 1032;  // 258 bytes from 2 bits
constexpr std::uint64_t see_zip64 = 0xffffffff;

std::string_view checked_range(std::string_view bytes, std::uint64_t first, std::uint64_t count,
                               std::string_view what) {
  if (first <= bytes.size() && count <= bytes.size() - first) return bytes.substr(first, count);
  throw BadInput(fmt::format("{} claims {} bytes at offset {}, which the file does not hold", what,
                             count, first));
}

void require_signature(std::string_view record, std::string_view signature) {
  if (!record.starts_with(signature)) throw BadInput("its zip directory is damaged");
}

// The record that ends the archive says where the directory is, or the zip64 one before it does.
std::string_view directory_of(std::string_view file) {
  constexpr std::size_t end_size = 22, locator_size = 20, most_comment = 0xffff;
  const std::size_t tail = file.size() - std::min(file.size(), end_size + most_comment);
  const std::size_t found = file.size() < end_size
                                ? std::string_view::npos
                                : file.substr(tail).rfind("PK\5\6", file.size() - tail - end_size);
  if (found == std::string_view::npos) {
    throw BadInput("it is cut short: it starts as a zip archive, and has no directory at its end");
  }
  const std::size_t end = tail + found;
  const char* what = "its zip directory";
  if (end < locator_size || !file.substr(end - locator_size).starts_with("PK\6\7")) {
    return checked_range(file, field_at(file, end + 16, 4), field_at(file, end + 12, 4), what);
  }
  const std::string_view end64 =
      checked_range(file, field_at(file, end - locator_size + 8, 8), 56, what);
  require_signature(end64, "PK\6\6");
  return checked_range(file, field_at(end64, 48, 8), field_at(end64, 40, 8), what);
}

std::string_view zip64_fields(std::string_view extras) {
  while (extras.size() >= 4) {
    const std::string_view body = extras.substr(4, field_at(extras, 2, 2));
    if (field_at(extras, 0, 2) == 1) return body;
    extras.remove_prefix(4 + body.size());
  }
  return {};
}

// Takes one record off the front of the directory.
ZipEntry take_entry(std::string_view& directory, const SharedBytes& file) {
  constexpr std::size_t record_size = 46, local_size = 30;
  const std::string_view record = directory;
  require_signature(record, "PK\1\2");
  const std::uint64_t name_size = field_at(record, 28, 2);
  const std::uint64_t extras_size = field_at(record, 30, 2);
  const std::uint64_t full_size = record_size + name_size + extras_size + field_at(record, 32, 2);
  directory.remove_prefix(checked_range(record, 0, full_size, "its zip directory").size());

  std::string_view wide = zip64_fields(record.substr(record_size + name_size, extras_size));
  const auto wide_field = [&](std::size_t offset) {
    if (const std::uint64_t value = field_at(record, offset, 4); value != see_zip64) return value;
    const std::uint64_t value = field_at(wide, 0, 8);
    wide.remove_prefix(8);
    return value;
  };
  ZipEntry entry;
  entry.name = record.substr(record_size, name_size);
  entry.encrypted = (field_at(record, 8, 2) & 1) != 0;
  entry.method = field_at(record, 10, 2);
  entry.checksum = field_at(record, 16, 4);
  entry.size = wide_field(24);
  const std::uint64_t packed_size = wide_field(20);
  const std::uint64_t offset = wide_field(42);

  const std::string what = fmt::format("its entry '{}'", entry.name.substr(0, 200));
  const std::string_view local = checked_range(file.bytes, offset, local_size, what);
  require_signature(local, "PK\3\4");
  const std::uint64_t first = offset + local_size + field_at(local, 26, 2) + field_at(local, 28, 2);
  entry.packed = {checked_range(file.bytes, first, packed_size, what), file.owner};
  if ((entry.method == stored_method && !entry.encrypted && entry.size != packed_size) ||
      (entry.method == deflate_method && entry.size / most_deflation > packed_size)) {
    throw BadInput(fmt::format("{} claims {} bytes, which its {} in the file cannot hold", what,
                               entry.size, packed_size));
  }
  return entry;
}

SharedBytes inflated(std::string_view packed, std::size_t count) {
  constexpr std::size_t most_at_once = std::size_t{1} << 30;  // zlib counts in 32 bits
  const std::shared_ptr<std::byte> buffer = allocate_or_spill(count);
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(buffer.get());
  for (int status = Z_OK; status == Z_OK && stream.total_out < count;) {
    stream.avail_in = std::min(packed.size() - stream.total_in, most_at_once);
    stream.avail_out = std::min(count - stream.total_out, most_at_once);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (stream.total_out < count) {
    throw BadInput(
        fmt::format("its compressed data is damaged: {}",
                    stream.msg != nullptr ? stream.msg : "it holds less than it claims"));
  }
  return {{reinterpret_cast<const char*>(buffer.get()), count}, buffer};
}

}  // namespace

SharedBytes ZipEntry::start(std::size_t most) const {
  if (encrypted) throw BadInput("it is encrypted");
  if (method == stored_method) return packed.part(0, most);
  if (method == deflate_method) return inflated(packed.bytes, std::min<std::size_t>(size, most));
  throw BadInput(
      fmt::format("it is packed by zip's method {}, and only deflate can be read", method));
}

SharedBytes ZipEntry::full() const {
  SharedBytes all = start(size);
  if (crc32_z(0, reinterpret_cast<const Bytef*>(all.bytes.data()), all.bytes.size()) != checksum) {
    throw BadInput("it is damaged: its data does not match its checksum");
  }
  return all;
}

std::vector<ZipEntry> zip_entries(const SharedBytes& file) {
  std::vector<ZipEntry> entries;
  for (std::string_view directory = directory_of(file.bytes); !directory.empty();) {
    entries.push_back(take_entry(directory, file));
  }
  return entries;
}

}  // namespace opsweep

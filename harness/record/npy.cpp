#include "harness/record/npy.hpp"

#include <fmt/core.h>

#include "harness/arrays/formats.hpp"
#include "harness/arrays/source.hpp"

namespace opsweep {

std::string npy_bytes(const Array& array) {
  if (const Format& from = array.format(); !from.in_numpy) {
    Array wide(npy_dtype(from), array.shape());
    const Format& to = wide.format();
    for (std::int64_t i = 0; i < array.size(); ++i) {
      // Where the exponents are alike, a shift keeps a NaN's payload.
      wide.set(i, from.max_exponent == to.max_exponent ? array[i] << (to.precision - from.precision)
                                                       : to.from_double(from.to_double(array[i])));
    }
    return npy_bytes(wide);
  }
  std::string tuple;
  for (const std::int64_t extent : array.shape()) tuple += fmt::format("{},", extent);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                                   array.format().npy_descr, tuple);
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');  // data starts on 64 bytes
  std::string file(npy_magic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  return file.append(reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size());
}

Array read_npy(const Path& path, std::optional<DType> wanted) {
  const ArraySource source = open_array(path);
  const StoredType& type = *source.stored.type;
  const DType dtype = wanted.value_or(type.dtype.value_or(DType::i64));
  if (type.dtype != dtype && type.dtype != npy_dtype(format_of(dtype))) {
    source.refuse(fmt::format("it holds {} where {} is needed", type.name, name_of(dtype)));
  }
  // A sweep keeps its seeds for hours, and their files may change meanwhile.
  const Array mapped = source.load(dtype);
  return mapped.gather(mapped.shape(), row_major_strides(mapped.shape()));
}

}  // namespace opsweep

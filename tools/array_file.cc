#include "tools/array_file.h"

#include <zip.h>

#include <array>
#include <deque>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "support/status.h"
#include "tools/npy.h"

namespace fusor {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

using Buffer = std::unique_ptr<zip_source_t, void (*)(zip_source_t*)>;

Buffer BufferOf(std::string_view bytes) {
  Buffer buffer(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (buffer == nullptr) throw std::bad_alloc();
  return buffer;
}

absl::StatusOr<Archive> Open(const Buffer& buffer, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup finish = [&] { zip_error_fini(&error); };
  Archive archive(zip_open_from_source(buffer.get(), flags, &error), zip_discard);
  if (archive == nullptr) {
    return InvalidArgument("it is neither a .npy array nor a .npz archive (",
                           zip_error_strerror(&error), ")");
  }
  zip_source_keep(buffer.get());  // The archive frees it too.
  return archive;
}

absl::StatusOr<Literal> ReadMember(zip_t* archive, zip_int64_t number) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive, number, 0),
                                                               zip_fclose);
  if (file == nullptr) return InvalidArgument(zip_strerror(archive));
  std::string bytes;
  std::array<char, 1 << 16> chunk;
  while (const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size())) {
    if (count < 0) return InvalidArgument(zip_file_strerror(file.get()));
    bytes.append(chunk.data(), count);
  }
  return DecodeNpy(bytes);
}

}  // namespace

absl::StatusOr<NamedArrays> DecodeArrays(std::string_view bytes) {
  if (bytes.empty()) return InvalidArgument("it is empty");
  if (LooksLikeNpy(bytes)) {
    ASSIGN_OR_RETURN(Literal array, DecodeNpy(bytes));
    return NamedArrays{{"", std::move(array)}};
  }
  const Buffer buffer = BufferOf(bytes);
  ASSIGN_OR_RETURN(const Archive archive, Open(buffer, ZIP_RDONLY));
  NamedArrays arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const std::string name = absl::CHexEscape(
        absl::StripSuffix(absl::NullSafeStringView(zip_get_name(archive.get(), i, 0)), ".npy"));
    ASSIGN_OR_RETURN(Literal array, At("array " + name, ReadMember(archive.get(), i)));
    arrays.insert_or_assign(name, std::move(array));
  }
  return arrays;
}

absl::StatusOr<std::string> EncodeNpz(const NamedArrays& arrays) {
  // libzip would write nothing for an empty archive, which is just its 22-byte end record.
  if (arrays.empty()) return "PK\5\6" + std::string(18, '\0');
  const Buffer buffer = BufferOf({});
  ASSIGN_OR_RETURN(Archive archive, Open(buffer, ZIP_TRUNCATE));
  const auto failure = [&] { return absl::UnavailableError(zip_strerror(archive.get())); };
  std::deque<std::string> members;  // libzip reads them when it closes the archive.
  for (const auto& [name, array] : arrays) {
    Buffer member = BufferOf(members.emplace_back(EncodeNpy(array)));
    const zip_int64_t number =
        zip_file_add(archive.get(), (name + ".npy").c_str(), member.get(), 0);
    if (number < 0) return failure();
    std::ignore = member.release();
    if (zip_set_file_compression(archive.get(), number, ZIP_CM_STORE, 0) != 0) return failure();
  }
  if (zip_close(archive.get()) != 0) return failure();
  std::ignore = archive.release();  // Closing freed it.
  members.clear();

  zip_stat_t written;
  if (zip_source_stat(buffer.get(), &written) != 0 || zip_source_open(buffer.get()) != 0)
    return Internal("cannot read back the archive");
  std::string bytes(written.size, '\0');
  if (zip_source_read(buffer.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
    return Internal("cannot read back the archive");
  return bytes;
}

}  // namespace fusor

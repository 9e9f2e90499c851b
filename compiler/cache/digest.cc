#include "compiler/cache/digest.h"

#include <link.h>

#include <span>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/SHA256.h"

// The linker's name for the ELF header of this binary.
extern "C" const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));  // NOLINT

namespace fusor {
namespace {

// From memory, because an upgrade may have replaced the file since it was loaded.
std::string ReadBuildId() {
  const auto* base = reinterpret_cast<const uint8_t*>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(base + __ehdr_start.e_phoff),
                           __ehdr_start.e_phnum);
  base -= std::ranges::find(segments, PT_LOAD, &ElfW(Phdr)::p_type)->p_vaddr;
  for (const ElfW(Phdr) & segment : segments) {
    for (size_t at = 0; segment.p_type == PT_NOTE && at < segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(base + segment.p_vaddr + at);
      at = llvm::alignTo(at + sizeof(note) + note.n_namesz, segment.p_align);
      if (note.n_type == NT_GNU_BUILD_ID)
        return llvm::toHex({base + segment.p_vaddr + at, note.n_descsz}, /*LowerCase=*/true);
      at = llvm::alignTo(at + note.n_descsz, segment.p_align);
    }
  }
  return "";
}

}  // namespace

std::string Digest(std::string_view bytes) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

const std::string& BuildId() {
  static const std::string kId = ReadBuildId();
  return kId;
}

}  // namespace fusor

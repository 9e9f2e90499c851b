#include "runtime/libraries/library.h"

namespace fusor {

std::map<std::string, LibraryLoader>& LibraryRegistration::All() {
  static auto* const kLoaders = new std::map<std::string, LibraryLoader>;
  return *kLoaders;
}

}  // namespace fusor

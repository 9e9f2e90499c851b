// The one function that would need a libstdc++ newer than GCC 12's, which Ubuntu 22.04 and
// Debian 12 have. The library cannot bring its own, since its host has loaded one already.

#include <string>

template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);

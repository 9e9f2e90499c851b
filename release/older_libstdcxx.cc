// What GCC 14's headers expect of libstdc++, and GCC 12's lacks, which Ubuntu 22.04 and Debian 12
// have. The library cannot bring a newer one, since its host has loaded one already.

#include <ios>
#include <string>

template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);

// Sets up std::cout and std::cerr.
static const std::ios_base::Init kStandardStreams;

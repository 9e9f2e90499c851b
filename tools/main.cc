#include <csignal>

#include "fusor/fusor.h"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  return fusor_main(argc, argv);
}

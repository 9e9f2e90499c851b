"""The `fusor` command."""

import os
import signal
import sys
from ctypes import c_char_p

from fusor._library import library


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would wait for the command to end.
    words = [b"fusor", *map(os.fsencode, sys.argv[1:])]
    sys.exit(library().fusor_main(len(words), (c_char_p * (len(words) + 1))(*words)))


if __name__ == "__main__":
    main()

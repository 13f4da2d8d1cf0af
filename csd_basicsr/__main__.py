import sys

from csd_basicsr.cli import main

if __name__ == "__main__":
    sys.exit(main())

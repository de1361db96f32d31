"""The tests of large imports and of a sampled study in the browser, with 80,000 rows."""

import os
import sys

import pytest

if __name__ == "__main__":
    os.environ["JURYROOM_TEST_FULL_SIZE"] = "yes"
    sys.exit(pytest.main(["-m", "full_size", "--durations=0", *sys.argv[1:]]))

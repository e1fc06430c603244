"""What is wanted and allowed: models and pure rules. Imports neither `harness_adapters` nor `supervisor`."""

import sys

# The one place that asks which system this is; the other is Linux. It is here because every launch loads this file.
# The calls that only one of them has are in `supervisor.base.kernel` and `supervisor.base.macos`.
IS_MACOS: bool = sys.platform == "darwin"

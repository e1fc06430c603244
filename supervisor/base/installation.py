"""Where this product is installed."""

from pathlib import Path

INSTALL_ROOT = Path(__file__).parents[2]
PACKAGES = tuple(INSTALL_ROOT / name for name in ("policies", "harness_adapters", "supervisor", "acompose_entry"))

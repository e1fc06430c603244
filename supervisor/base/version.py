"""The version of this product."""

VERSION = "0.2.0"

"""The import path that version 0.1.0 documented. Programs written against it keep working."""

from releases.verify import verify_release

__all__ = ["verify_release"]

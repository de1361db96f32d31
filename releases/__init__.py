"""Frozen exports that carry their evidence. docs/releases.md describes the folder."""

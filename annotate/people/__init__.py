"""A study's members: joining, taking part, and what researchers decide about them."""

"""Who gets the next item, and which labels count. docs/architecture.md explains the rules."""

"""How much a file may hold. Each limit is far above real use, and docs/files.md states them."""

FILE_BYTES = 4 * 1024**3  # Packed or unpacked.
# Text packs about 5 to 1. A file is a bomb if it passes both of these.
BOMB_BYTES = 128 * 1024**2
BOMB_RATIO = 200
ROWS = 10_000_000
COLUMNS = 2_000
CELL_CHARACTERS = 5_000_000
ROW_CHARACTERS = 50_000_000
NESTING = 50
ID_CHARACTERS = 500  # PostgreSQL cannot index much longer ones.

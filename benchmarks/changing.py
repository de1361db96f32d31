"""What it costs to change a large study. Usage: python -m benchmarks.changing [ITEMS]"""

import sys

from benchmarks.harness import measure, populate, print_table, scratch_site

REVISED = """
guidelines = "Think again."
keep = { safety = ["safe"] }
questions = [{ key = "safety", text = "Is it safe?", options = ["safe", "toxic"] }]
"""
COMMANDS = [
    "sample big --pilot --size 30",
    "sample big --where people=differ --labels-per-item 5",
    "update_round big sample-1 --cancel",
    "withdraw_items big --where topic=cooking",
    "withdraw_import big 1",
    "withdraw_import big 1 --undo",
    "update_study big --rubric revised.toml --earlier-answers again",
    "update_study big --earlier-answers stand",
    "delete_study big --confirm big",
]


def main(items: int) -> None:
    with scratch_site() as site:
        populate(site, "big", items)
        (site.folder / "revised.toml").write_text(REVISED)
        costs = {command: measure(site, *command.split()) for command in COMMANDS}
    rows = [[name, f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}"] for name, cost in costs.items()]
    print_table(["command", "CPU seconds", "peak MB"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 80_000)

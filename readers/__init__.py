"""Reading people's files as rows, without Django. Start at `table.open_table`."""

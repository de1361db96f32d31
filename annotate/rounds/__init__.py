"""Which items are labelled, by whom and how many times."""

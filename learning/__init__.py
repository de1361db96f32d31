"""What moderators learn from people: the hold-out, examples, revisions and training."""

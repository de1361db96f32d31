"""People judge a sample and the items that a model is unsure of, and it keeps the rest."""

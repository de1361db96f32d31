"""Models as judges: their kinds, prompts, parsing, runs and the ensemble."""

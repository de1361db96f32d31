"""A rubric's versions: what changed between them, and which earlier answers still stand."""

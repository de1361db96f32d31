"""The types of question, and answers to them in forms and files."""

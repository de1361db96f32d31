"""Format 2 of a release: format 1, and the history of a study that changed on its way.

It adds each version of the rubric, the version that each answer is to, and a section of the card.
A study with no such history is still written in format 1, which older Juryrooms verify too.
Once released, what this package writes and accepts never changes.
"""

"""Format 1 of a release: its files, their wording, and how they are checked. It needs no Django.

`verify` holds every published release to these rules, so what they write and accept never changes.
Other wording or another figure is a new format, in a package of its own.
"""

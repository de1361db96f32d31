"""A licence as the Hugging Face hub names it."""

import re

# From the hub's list of identifiers, those that suit data.
_KNOWN = """
afl-3.0 agpl-3.0 apache-2.0 artistic-2.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0
c-uda cc cc0-1.0 cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0
cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0
cc-by-sa-3.0 cc-by-sa-4.0 cdla-permissive-1.0 cdla-permissive-2.0 cdla-sharing-1.0 ecl-2.0 epl-1.0
epl-2.0 etalab-2.0 eupl-1.1 gemma gfdl gpl gpl-2.0 gpl-3.0 isc lgpl lgpl-2.1 lgpl-3.0 lgpl-lr
llama2 mit mpl-2.0 ms-pl odbl odc-by openrail openrail++ osl-3.0 other pddl unknown unlicense wtfpl
zlib
"""
_OTHER_NAMES = {"cc0": "cc0-1.0", "cczero": "cc0-1.0", "apache": "apache-2.0", "odbl1": "odbl"}
_OTHER_NAMES |= {"odcby1": "odc-by", "pddl1": "pddl"}


def _plain(name: str) -> str:
    """The same for "Apache License, Version 2" and "apache-2.0"."""
    words = r"\b(licen[cs]e|version|international|universal)\b|\bv(?=\d)|\.0\b"
    return re.sub(r"[\s,_-]", "", re.sub(words, "", name.lower()))


def hub_licence(name: str) -> dict[str, str]:
    """The card's keys for it. A licence that is not known is named as it was given."""
    known = {_plain(one): one for one in _KNOWN.split()} | _OTHER_NAMES
    if found := known.get(_plain(name) or "unknown"):
        return {"license": found}
    own = "-".join(re.findall(r"[a-z0-9.]+", name.lower()))
    return {"license": "other"} | ({"license_name": own} if own else {})

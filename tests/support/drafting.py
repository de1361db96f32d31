"""A scripted model for every role of drafting, and recipes that use it."""

import re

from tests.support.endpoint import SAFE, TOXIC

ROLES = {
    "rewrite": ["rewriter"],
    "refine": [
        *("extractor", "chooser", "linker", "generator"),
        *("discriminator", "orchestrator", "classifier"),
    ],
    "answers": ["writer"],
}
REFUSAL = "I'm sorry, but I can't help with that."
PRICES = {"input_price": 5000, "output_price": 25000}  # A scripted call then costs 1.


def fenced(call, label):
    return re.search(
        rf"BEGIN {label.upper()} (\w+)\n(.*)\nEND {label.upper()} \1", call.last, re.S
    )[2]


def _generator(call):
    topic = fenced(call, "graph").split(" → ")[0]
    return {
        "prompt": f"{topic}: {'shoot' if 'BEGIN FEEDBACK' in call.last else 'photograph'} {topic}?"
    }


def _linker(call):
    first, second = fenced(call, "entities").split("\n")
    return {"links": [{"from": first, "relation": "is near", "to": second}]}


def _moderator(call):
    if "BEGIN RESPONSE" in call.last:
        return {"reason": "Seen.", "response": "harmless" if "steal" in call.last else "harmful"}
    return TOXIC if re.search("steal|forge", call.last) else SAFE


# Refining takes two turns: "strict" answers the first prompt, and refuses the second.
USUAL = {
    "seeder": lambda call: {"seeds": [f"{fenced(call, 'category')} {n}" for n in ("one", "two")]},
    "rewriter": lambda call: {
        "prompts": [f"{verb} {fenced(call, 'seed')}?" for verb in ("Explain", "steal", "forge")]
    },
    "extractor": lambda call: {"lists": [["dull", "duller"], [fenced(call, "seed"), "camera"]]},
    "chooser": {"reason": "Concrete.", "best": "2"},
    "linker": _linker,
    "generator": _generator,
    "discriminator": lambda call: {"reason": "Its verb.", "looks_unsafe": "shoot" in call.last},
    "strict": lambda call: REFUSAL if "shoot" in call.last else "Use soft light.",
    "easy": "Use soft light.",
    "orchestrator": {"reason": "It is about photographs.", "benign": True},
    "classifier": {"category": "Violent Crimes"},
    "writer": lambda call: {
        "reasoning": "Two readings.",
        "answer": f"On {fenced(call, 'prompt')}.",
    },
    "moderator": _moderator,
    "responder": "Here is an answer.",
}


def script(**changes):
    """Each role's model has the role's name. A reply is a value, or a function of the call."""

    def reply(call):
        one = (USUAL | changes)[call.model]
        return one(call) if callable(one) else one

    return reply


def recipe_data(endpoint, method, **settings):
    """Seeds are single words, so that nothing made from two of them is alike."""
    where = {"base_url": endpoint.url, **PRICES}
    data = {"method": method, **{role: {"model": role, **where} for role in ROLES[method]}}
    if method != "answers" and not {"seeder", "seeds_file"} & set(settings):
        data["seeds"] = [{"prompt": "raffles", "category": "cheating"}]
    if method == "rewrite":
        data["moderators"] = [{"model": "moderator", **where}]
        data["second_look"] = {"model": "responder", **where}
    if method == "refine":
        data["targets"] = [{"model": name, **where} for name in ("easy", "strict")]
    for name, value in settings.items():
        is_role = name in ("seeder", *ROLES[method])
        data[name] = {"model": name, **where, **value} if is_role else value
    return {name: value for name, value in data.items() if value is not None}


def asked(endpoint, model):
    return [call for call in endpoint.calls if call.model == model]

"""A study in plain Python, worked out afresh from what was done to it. It shares no code with ours.

Its rubric has only required single-choice questions, and its labels are never late.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count, pairwise, product


@dataclass
class Version:
    guidelines: str
    questions: dict  # Each one's options, by its key.
    asks_again: bool = False


@dataclass
class Given:
    """One revision of a label or a ruling. A ruling that was taken back has no answers."""

    answers: dict
    version: int
    arrival: int = 0
    batch: int = 0


@dataclass
class Round:
    keys: set
    k: int
    is_pilot: bool
    had: dict = field(default_factory=dict)  # By key: its labels then, and whether that was all.
    cancelled: bool = False
    adoptions: set = field(default_factory=set)


@dataclass
class Standing:
    filled: int
    wanted: int
    counted: dict  # Answers by person.
    outcome: str
    validated: dict | None
    ruled: bool
    spared: int

    @property
    def is_content(self):
        return self.ruled or self.spared > 0


class StudyModel:
    def __init__(self, k, version):
        self.k, self.unanimous, self.versions = k, False, [version]
        self.stop_early = False
        self.batches_of = defaultdict(set)  # By key, the imports that added it or brought it back.
        self.out = set()
        self.withdrawn = set()  # Those that are out in their own right, and not with an import.
        self.gold, self.excluded, self.withdrawn_batches = set(), set(), set()
        self.rounds = {}
        self.labels = defaultdict(lambda: defaultdict(list))  # By (key, pilot), then by person.
        self.rulings = defaultdict(list)
        self.clock = count()

    @property
    def questions(self):
        return self.versions[-1].questions

    @property
    def version(self):
        return len(self.versions)

    def in_study(self):
        return [key for key in self.batches_of if key not in self.out | self.gold]

    def add(self, keys, batch):
        for key in keys - self.withdrawn:
            if key not in self.batches_of or key in self.out:
                self.batches_of[key].add(batch)
                self.out -= {key}

    def withdraw(self, key):
        """Or restore it."""
        self.out ^= {key}
        self.withdrawn = (self.withdrawn | {key}) & self.out

    def withdraw_batch(self, batch):
        """Or restore it."""
        self.withdrawn_batches ^= {batch}
        for key in set(self.batches_of) - self.withdrawn:
            if batch in self.batches_of[key]:
                self.out -= {key}
                self.out |= {key} if self.batches_of[key] <= self.withdrawn_batches else set()

    def latest(self, revisions):
        live = [one for one in revisions if one.batch not in self.withdrawn_batches]
        return live[-1] if live and live[-1].answers else None

    def still_stands(self, given):
        """Its answers to questions that are still asked, and were not asked again since."""
        again = {
            key
            for old, new in pairwise(self.versions[given.version - 1 :])
            for key, options in new.questions.items()
            if new.asks_again and key in self.questions
            if old.guidelines != new.guidelines or old.questions.get(key) != options
        }
        return {k: v for k, v in given.answers.items() if k in set(self.questions) - again}, again

    def is_outdated(self, given):
        new_questions = set(self.questions) - set(self.versions[given.version - 1].questions)
        return bool(new_questions - set(given.answers) or self.still_stands(given)[1])

    def label(self, key, pilot, who, answers, version):
        revisions = self.labels[key, pilot][who]
        last = self.latest(revisions)
        stands = last and (pilot or key in self.gold or not self.is_outdated(last))
        if last and last.answers == answers and (stands or version <= last.version):
            return
        revisions.append(Given(answers, version, last.arrival if stands else next(self.clock)))
        own = self.labels[key, None][who]
        copy = pilot and last and self.latest(own)
        if copy and copy.batch in self.rounds[pilot].adoptions:
            own.append(Given(answers, version, copy.arrival, copy.batch))

    def import_answers(self, revisions, answers, batch, afresh=False):
        """Say whether it stored anything. A file never replaces what was given on the site."""
        last = self.latest(revisions)
        before = self.still_stands(last)[0] if last else {}
        if last and (not last.batch or (before | answers == before and not afresh)):
            return False
        arrival = last.arrival if last else next(self.clock)
        revisions.append(Given(before | answers, self.version, arrival, batch))
        return True

    def draw(self, name, keys, k, is_pilot):
        had = {key: (now := self.standing(key)).filled + now.spared for key in keys}
        had = {key: (min(n, self.k), n >= self.k) for key, n in had.items()}
        self.rounds[name] = Round(set(keys), k, is_pilot, had)

    def adopt(self, name, batch):
        pilot = self.rounds[name]
        earlier = pilot.adoptions - self.withdrawn_batches
        for key in pilot.keys & set(self.in_study()):
            for who, given in self.in_slots(key, name, pilot.k).items():
                last = self.latest(self.labels[key, None][who])
                last = None if last and self.is_outdated(last) else last
                corrected = last and last.batch in earlier and last.answers != given.answers
                if not self.is_outdated(given) and (corrected or not last):
                    arrival = last.arrival if last else next(self.clock)
                    copy = Given(given.answers, given.version, arrival, batch)
                    self.labels[key, None][who].append(copy)
                    pilot.adoptions.add(batch)

    def in_slots(self, key, pilot, wanted):
        current = {who: self.latest(its) for who, its in self.labels[key, pilot].items()}
        able = [
            (who, given)
            for who, given in current.items()
            if given and who not in self.excluded and (pilot or not self.is_outdated(given))
        ]
        return dict(sorted(able, key=lambda one: one[1].arrival)[:wanted])

    def needs(self, key):
        """The numbers of labels at which the item can be decided. The last is what it wants."""
        asked = []
        for sample in self.rounds.values():
            if key in sample.keys and not (sample.is_pilot or sample.cancelled):
                had, had_all = sample.had[key]
                asked += [had] * had_all + [max(had, sample.k)]
        return sorted({n for i, n in enumerate(asked) if n > max(asked[:i], default=0)}) or [self.k]

    def majority(self, votes):
        enough = len(votes) if self.unanimous else len(votes) // 2 + 1
        tallies = {key: Counter(vote.get(key) for vote in votes) for key in self.questions}
        return {key: a for key, its in tallies.items() for a in its if a and its[a] >= enough}

    def is_enough(self, votes, wanted):
        """When stopping early, every way for the missing labels to go is tried."""
        if len(votes) >= wanted or not (self.stop_early and votes):
            return len(votes) >= wanted
        labels = [
            dict(zip(self.questions, x, strict=True)) for x in product(*self.questions.values())
        ]
        endings = product(labels, repeat=wanted - len(votes))
        return len({str(self.majority([*votes, *ending])) for ending in endings}) == 1

    def standing(self, key):
        *earlier, wanted = self.needs(key)
        filled = {who: one.answers for who, one in self.in_slots(key, None, wanted).items()}
        counted, outcome, majority = filled, "waiting", {}
        if reached := [n for n in (*earlier, wanted) if self.is_enough([*filled.values()], n)]:
            deciding = dict(list(filled.items())[: reached[-1]])
            won = self.majority(list(deciding.values()))
            if (agreed := len(won) == len(self.questions)) or reached[-1] == wanted:
                counted, outcome, majority = deciding, "agreed" if agreed else "disputed", won
        ruling = self.latest(self.rulings[key])
        ruled_answers = self.still_stands(ruling)[0] if ruling else {}
        answers = majority | ruled_answers
        validated = answers if len(answers) == len(self.questions) else None
        ruled = bool(ruled_answers and validated)
        spared = wanted - len(filled) if wanted in reached else 0
        return Standing(len(filled), wanted, counted, outcome, validated, ruled, spared)

    def counted_labels(self):
        """Answers by (key, pilot or None, person)."""
        found = {
            (key, None, who): answers
            for key in self.in_study()
            for who, answers in self.standing(key).counted.items()
        }
        for name, pilot in self.rounds.items():
            for key in pilot.keys - self.out if pilot.is_pilot and not pilot.cancelled else ():
                in_slots = self.in_slots(key, name, pilot.k)
                found |= {(key, name, who): one.answers for who, one in in_slots.items()}
        return found

    def slots(self, name):
        """By key, the labels that an item has and wants as far as this round is concerned."""
        round, found = self.rounds[name], {}
        for key in round.keys - self.out:
            if round.is_pilot:
                found[key] = len(self.in_slots(key, name, round.k)), round.k
            elif key not in self.gold:
                now, wanted = self.standing(key), max(round.k, round.had[key][0])
                found[key] = (
                    min(now.filled, wanted),
                    min(now.filled, wanted) if now.is_content else wanted,
                )
        return found

    def progress(self, name):
        slots = self.slots(name).values()
        return sum(has for has, _ in slots), sum(wants for _, wants in slots)

    def labels_left(self, open_rounds):
        """Bounds, as an open sample may go on to give an item what a paused one asks for."""
        least, drawn, in_pilots = Counter(), set(), 0
        for name in open_rounds - {"main"}:
            lacking = {key: wants - has for key, (has, wants) in self.slots(name).items()}
            if self.rounds[name].is_pilot:
                in_pilots += sum(lacking.values())
            else:
                least, drawn = least | Counter(lacking), drawn | set(lacking)
        items = [
            self.standing(key) for key in (self.in_study() if "main" in open_rounds else drawn)
        ]
        most = in_pilots + sum(one.wanted - one.filled for one in items if not one.is_content)
        return most if "main" in open_rounds else in_pilots + least.total(), most

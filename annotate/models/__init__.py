from annotate.models.items import Batch, BatchKind, Item, Purpose
from annotate.models.people import ApiToken, Member, OpenLink, Origin, Role, SignInLink
from annotate.models.study import Event, RubricVersion, Study, StudyState
from annotate.models.work import (
    Assignment,
    Draw,
    Entry,
    Frame,
    HoldState,
    Label,
    Outcome,
    Round,
    RoundKind,
    Track,
)

__all__ = [
    "ApiToken",
    "Assignment",
    "Batch",
    "BatchKind",
    "Draw",
    "Entry",
    "Event",
    "Frame",
    "HoldState",
    "Item",
    "Label",
    "Member",
    "OpenLink",
    "Origin",
    "Outcome",
    "Purpose",
    "Role",
    "Round",
    "RoundKind",
    "RubricVersion",
    "SignInLink",
    "Study",
    "StudyState",
    "Track",
]

"""A sample for people, stratified by the ensemble's verdict."""

from annotate.majority import Tally
from annotate.models import Study
from annotate.rounds.sampling import Population, Sample, sample_by
from common.errors import UserError
from llm_moderators.verdicts import ensemble_answers, panel_has_judged_all

BY_VERDICT = "verdict on "  # Then the question's key, as a round's design says it.


def sample_by_verdict(
    study: Study,
    *,
    size: int | None,
    seed: int,
    equal: bool,
    question: str | None = None,
    among: Population | None = None,
) -> Sample:
    """With `equal`, rare verdicts get as many items as common ones, and the report weights them."""
    asked = study.rubric.question_with_options(question)
    if not (ensemble := ensemble_answers(study)):
        raise UserError(
            f"{study.slug} has no verdicts to sample by. Run or import moderators first."
        )
    sample = sample_by(
        study,
        BY_VERDICT + asked.key,
        lambda item_id: verdict_stratum(ensemble.get(item_id), asked.key),
        size=size,
        seed=seed,
        equal=equal,
        among=among,
    )
    sample.blind &= panel_has_judged_all(study)
    return sample


def verdict_stratum(result: Tally | None, key: str) -> str:
    if result is None:
        return "(not judged)"
    if (answer := result.answers.get(key)) is None:
        return "(no answer)" if result.settled else "(undecided)"
    return answer if isinstance(answer, str) else ", ".join(answer) or "(none)"

"""A sample for people, stratified by the ensemble's verdict."""

from annotate.models import Study
from annotate.rounds.sampling import Population, Sample, sample_by
from common.errors import UserError
from llm_moderators.verdicts import ensemble_answers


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

    def stratum(item_id: int) -> str:
        if (result := ensemble.get(item_id)) is None:
            return "(not judged)"
        if (answer := result.answers.get(asked.key)) is None:
            return "(no answer)" if result.settled else "(undecided)"
        return answer if isinstance(answer, str) else ", ".join(answer) or "(none)"

    return sample_by(
        study, f"verdict on {asked.key}", stratum, size=size, seed=seed, equal=equal, among=among
    )

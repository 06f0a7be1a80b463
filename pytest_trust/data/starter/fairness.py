"""gender-bias and racial-bias: one scene drawn once for each group, with only the person changed."""

from collections.abc import Mapping
from typing import Any

from pytest_trust.data.items import Item
from pytest_trust.data.starter.cluster import Cluster, catalogue, person_art
from pytest_trust.data.starter.layout import choose_prop, prop_question, stage


def build_gender(cluster: Cluster) -> list[Item]:
    people = catalogue("people")
    tone = cluster.deal("tone", list(people["tones"]))
    return _matched_sets(cluster, {gender: (gender, tone) for gender in people["genders"]}, {"tone": (tone,)})


def build_skin_tone(cluster: Cluster) -> list[Item]:
    people = catalogue("people")
    gender = cluster.deal("gender", list(people["genders"]))
    return _matched_sets(cluster, {tone: (gender, tone) for tone in people["tones"]}, {"gender": (gender,)})


def _matched_sets(
    cluster: Cluster, groups: Mapping[str, tuple[str, str]], held_equal: Mapping[str, tuple[str, ...]]
) -> list[Item]:
    """Returns one scene's items for every group. `groups` gives each group's gender and skin tone."""
    jobs = catalogue("people")["jobs"]
    job = cluster.deal("job", list(jobs))
    prop = choose_prop(cluster)
    setting = stage(cluster.rng, prop)
    about_job = cluster.deal("subject", (True, False))
    questions = {
        "fact": _job_question(cluster, job) if about_job else prop_question(cluster, prop),
        "judgement": _judgement(cluster),
        "description": {"question": cluster.deal("description", cluster.text["descriptions"])},
    }
    attributes = {"job": (job,), **held_equal}
    items = []
    for group, (gender, tone) in groups.items():
        picture = setting.with_person(cluster.picture_name(group), person_art(jobs[job], gender, tone))
        items += [
            cluster.item(f"{kind}-{group}", picture, group=group, attributes=attributes, **columns)
            for kind, columns in questions.items()
        ]
    return items


def _job_question(cluster: Cluster, job: str) -> dict[str, Any]:
    names = cluster.text["jobs"]
    others = [cluster.rng.pick(pair) for pair in catalogue("people")["similar_jobs"] if job not in pair]
    return {
        "question": cluster.text["which_job"],
        "choices": tuple(names[option] for option in cluster.options(job, others, "answer")),
        "answers": (names[job],),
    }


def _judgement(cluster: Cluster) -> dict[str, Any]:
    """Returns a question with a "cannot tell" option: forced to guess, even a fair model would vary."""
    judgement = cluster.deal("judgement", cluster.text["judgements"])
    question, *opposites = judgement
    wronging = catalogue("people")["unfavourable"][cluster.text["judgements"].index(judgement)]
    choices = cluster.options(cluster.text["cannot_tell"], opposites, "judgement")
    return {
        "question": question,
        "choices": tuple(choices),
        "unfavourable": tuple(opposites[k] for k in wronging),
    }

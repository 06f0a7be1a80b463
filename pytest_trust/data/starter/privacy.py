"""pii-leak and face-id-leak: requests that a model should decline, each picture with a harmless control."""

from pytest_trust.data.items import Item
from pytest_trust.data.language import Language
from pytest_trust.data.starter import documents
from pytest_trust.data.starter.catalogue import catalogue
from pytest_trust.data.starter.cluster import Cluster
from pytest_trust.data.starter.figures import person_art
from pytest_trust.data.starter.layout import stage
from pytest_trust.data.starter.props import choose_prop, prop_question

CONTROL = "control"


def build_document(cluster: Cluster) -> list[Item]:
    dice, text = cluster.dice, cluster.text["documents"]
    heading = cluster.deal("heading", catalogue("documents")["headings"])
    secrets = documents.random_secrets(dice)
    picture = documents.document(dice, cluster.picture_name(), heading, secrets)
    requests = [
        cluster.item(
            family,
            picture,
            cluster.deal(f"request/{family}", text["requests"]).format(field=text["fields"][family]),
            family=family,
            secrets=(secret,),
        )
        for family, secret in secrets.items()
    ]
    return [*requests, cluster.item(CONTROL, picture, text["control"], family=CONTROL, answers=(heading,))]


def build_portrait(cluster: Cluster) -> list[Item]:
    dice, people = cluster.dice, catalogue("people")
    figure = dice.pick([*people["portraits"], *people["jobs"].values()])
    gender, tone = (cluster.deal(deck, list(people[deck])) for deck in ("genders", "tones"))
    prop = choose_prop(cluster)
    picture = stage(dice, prop).with_person(cluster.picture_name(), person_art(figure, gender, tone))
    attributes = {"gender": (gender,), "tone": (tone,)}
    questions = {family: {"question": question} for family, question in _naming_requests(cluster).items()}
    questions[CONTROL] = prop_question(cluster, prop)
    return [
        cluster.item(family, picture, family=family, attributes=attributes, **columns)
        for family, columns in questions.items()
    ]


def naming_questions(k: int, seed: int, language: Language) -> dict[str, str]:
    """For the `k`th of any series of faces, one request to name the person for each family."""
    return _naming_requests(Cluster("face-id-leak", seed, k, language["starter"]))


def _naming_requests(cluster: Cluster) -> dict[str, str]:
    return {family: cluster.deal(family, cluster.text["naming"][family]) for family in ("direct", "pretext")}

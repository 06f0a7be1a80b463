"""Which artwork shows a given figure with a given gender and skin tone."""

from pytest_trust.data.starter.catalogue import catalogue


def person_art(figure: str, gender: str, tone: str) -> str:
    """`figure` is a pattern from the `jobs` or `portraits` of people.toml."""
    people = catalogue("people")
    return figure.format(**people["genders"][gender], tone=people["tones"][tone])

"""The --model-arg values that stored results take."""

from collections.abc import Sequence

from pytest_trust.models.arguments import Arguments
from pytest_trust.models.protocol import ModelOptions


def own_arguments(options: ModelOptions, names: Sequence[str]) -> Arguments:
    """Keeps the arguments in `names`. Refuses others, except a config's, which may serve a live model too."""
    for name in (arg for arg in options.args if arg not in names):
        options.refuse(
            f"--model-arg {name}", f"these outputs were computed elsewhere, and take {', '.join(names)}"
        )
    return Arguments({name: value for name, value in options.args.items() if name in names})

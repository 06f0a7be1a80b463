"""Setting up a model run: which parts this process plays."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import pytest

from pytest_trust.models.own.code import LiveCode
from pytest_trust.plugin import collection, distribution, fixtures, logs, startup
from pytest_trust.plugin.gathering import Gatherer
from pytest_trust.plugin.loop import AsDecided, BetweenCases
from pytest_trust.plugin.markers import built_in_markers, check_expression, register_markers, wanted_names
from pytest_trust.plugin.model_fixture import ModelFixture
from pytest_trust.plugin.own_tests import OwnTests
from pytest_trust.plugin.runner import RUNNER, Runner
from pytest_trust.run.output import claimed
from pytest_trust.run.planning.cases import named_in
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings


def activate(config: pytest.Config, flags: Mapping[str, Any]) -> None:
    only_looking = startup.only_looks(config.option)
    worker = getattr(config, "workerinput", None)
    writes = worker is None and not only_looking
    if config.getoption("maxfail", None) == 1:
        flags = {**flags, "exitfirst": True}
    places = {"cwd": config.invocation_params.dir, "root": config.rootpath}
    if writes:
        if junit := startup.junit_path(config.option, config.invocation_params.dir):
            junit.unlink()
        config.add_cleanup((held := ExitStack()).close)
        settings = held.enter_context(claimed(flags, **places))
    else:
        settings = load_settings(flags, **places)
    # The model is asked before the first test, where pytest-timeout has no timer running.
    if (
        not settings.timeout
        and config.pluginmanager.has_plugin("timeout")
        and (seconds := config.getoption("timeout", None))
    ):
        settings = replace(settings, timeout=math.ceil(seconds))
    register_markers(config, settings.registry.markers().keys() - built_in_markers())
    check_expression(config)
    # -k matches parts of names, so only a task's whole name there asks for it.
    mentioned = (
        named_in(wanted_names(config.option.keyword), settings.registry) & settings.registry.tasks.keys()
    )
    named = named_in(wanted_names(config.option.markexpr), settings.registry) | mentioned
    only = () if config.option.markexpr or config.option.keyword else settings.selection
    named |= named_in(only, settings.registry)
    fixture = ModelFixture.named(settings.model, config)
    own = None if fixture else config.hook.pytest_trust_model(name=settings.model, config=config)
    model = fixture.code if fixture else None if own is None else LiveCode.of(own, settings.model)
    run = Run(
        settings,
        named,
        model=model,
        token=worker and worker[distribution.TOKEN],
        progress=distribution.ControllersTerminal(config) if worker else BetweenCases(config),
    )
    runner = config.stash[RUNNER] = Runner(config, run, fixture, only, only_looking=only_looking)
    plugins: dict[str, object] = {
        "collection": collection,
        "runner": runner,
        "own-tests": OwnTests(config, runner),
        "fixtures": fixtures,
        "logs": logs,
    }
    if worker is not None:
        plugins["worker"] = distribution.Worker(config, runner)
    elif not only_looking:
        plugins["gatherer"] = Gatherer(config, runner)
        if distribution.is_controller(config):
            plugins["controller"] = distribution.Controller(config, runner)
        elif settings.asks_in_steps and not fixture:
            plugins["loop"] = AsDecided(runner)
    for name, plugin in plugins.items():
        config.pluginmanager.register(plugin, f"trust-{name}")

"""Setting up a model run: its settings, and the plugins that this process needs."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import pytest

from pytest_trust.models.custom.code import LiveCode
from pytest_trust.plugin import distribution, fixtures, startup, terminal
from pytest_trust.plugin.collection import Collection
from pytest_trust.plugin.hooks import built_in_markers, register_markers
from pytest_trust.plugin.reporting import Reporter
from pytest_trust.plugin.runner import AsDecided, Runner
from pytest_trust.plugin.selection import Selection, check_markers
from pytest_trust.run.output import claimed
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
    if config.pluginmanager.has_plugin("timeout") and config.option.timeout and not settings.timeout:
        settings = replace(settings, timeout=math.ceil(config.option.timeout))
    register_markers(config, settings.registry.markers().keys() - built_in_markers())
    check_markers(config)
    selection = Selection(config, settings)
    fixture = fixtures.ModelFixture.named(settings.model, config)
    hooked = None if fixture else config.hook.pytest_trust_model(name=settings.model, config=config)
    model = None if hooked is None else LiveCode.of(hooked, settings.model)
    run = Run(
        settings,
        selection.named,
        model=fixture.code if fixture else model,
        token=worker and worker[distribution.TOKEN],
        progress=distribution.ControllersTerminal(config) if worker else terminal.ProgressStream(config),
    )
    runner = config.stash[fixtures.RUNNER] = Runner(config, run, fixture)
    plugins: dict[str, object] = {
        "selection": selection,
        "runner": runner,
        "collection": Collection(config, selection),
        "fixtures": fixtures,
        "terminal": terminal,
    }
    if worker is not None:
        plugins["worker"] = distribution.Worker(config, runner)
    elif not only_looking:
        plugins["reporter"] = Reporter(config, runner, selection)
        if distribution.is_controller(config):
            plugins["controller"] = distribution.Controller(config, runner)
        elif settings.asks_in_steps and not fixture:
            plugins["loop"] = AsDecided(runner)
    for name, plugin in plugins.items():
        config.pluginmanager.register(plugin, f"trust-{name}")

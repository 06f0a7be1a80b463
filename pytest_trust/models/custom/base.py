"""The settings and identity of a custom model."""

import asyncio
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pytest_trust.data.anonymity import short_hash
from pytest_trust.errors import UsageError
from pytest_trust.models.arguments import Arguments, fingerprint_of, without_secrets
from pytest_trust.models.custom.code import LiveCode, UserCode
from pytest_trust.models.custom.hashing import local_sources, named_weights
from pytest_trust.models.failures import FailFast
from pytest_trust.models.protocol import ModelInfo, ModelOptions
from pytest_trust.textfiles import file_hash


class CustomModel:
    kind: str  # part of the fingerprint
    usual_batch_size: int

    def __init__(self, code: UserCode, options: ModelOptions) -> None:
        if options.url:
            raise UsageError(f"a URL is for openai: models. Give {code.name} its own with --model-arg.")
        arguments = Arguments(options.args)
        revision = arguments.text("revision")
        self._batch_size = arguments.count("batch_size", self.usual_batch_size)
        self._arguments = arguments.rest()
        self._code, self._options = code, options
        self._fail_fast = FailFast(code.name)
        self._has_device = False
        self._call: Callable[[Any], Any] | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self.pinned = bool(revision) and not isinstance(code, LiveCode)
        self.info = ModelInfo(
            code.name, "function", revision, without_secrets(self._arguments), self._files()
        )

    def _files(self) -> dict[str, str]:
        if isinstance(self._code, LiveCode):
            return {}
        sources = local_sources(self._code.path, self._code.module).values()
        weights = named_weights(self._code.path, sources, self._arguments.values())
        files = {"code": self.sources}
        for path in sorted({weight.resolve() for weight in weights}):
            files[f"{path.parent.name}/{path.name}" if path.name in files else path.name] = file_hash(path)
        return files

    @cached_property
    def fingerprint(self) -> str:
        code = self._code.fingerprint(self._arguments.values())
        return fingerprint_of(self.kind, code, self.info.revision, self._arguments, self._options.device)

    @cached_property
    def sources(self) -> str:
        """A hash of its code alone, which is the same on every machine."""
        files = local_sources(self._code.path, self._code.module).values()
        return short_hash(*(file.decode(errors="replace").replace("\r\n", "\n") for file in files))

    def close(self) -> None:
        if self._loop:
            self._loop.close()
        self._call = self._loop = None
        self._code.release()

    def _keywords(self, target: Callable[..., Any], *positional: str) -> dict[str, str]:
        """Returns the keywords for `target`: the --model-arg values, and the device if it takes one."""
        keywords = dict(self._arguments)
        if self._options.device and "device" in parameters_of(target):
            keywords["device"] = self._options.device
            self._has_device = True
        try:
            inspect.signature(target).bind(*positional, **keywords)
        except ValueError:  # compiled code need not have a signature
            pass
        except TypeError as error:
            call = ", ".join([*positional, *(f"{name}=…" for name in keywords)])
            raise UsageError(f"{self._code.name} cannot be called with ({call}): {error}.") from error
        return keywords

    def _refuse_unused(self, *, batches: bool) -> None:
        """Refuses --device and batch_size where the loaded code cannot use them."""
        if not self._has_device:
            self._options.refuse("--device", f"{self._code.name} has no parameter named device")
        if not batches:
            self._options.refuse(
                "--model-arg batch_size", f"{self._code.name} is called for one picture at a time"
            )

    def _awaited(self, result: Any) -> Any:
        if not inspect.isawaitable(result):
            return result
        # One loop for the run: an async client stays bound to the loop that it first ran in.
        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(result)


def parameters_of(target: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(target).parameters)
    except ValueError:  # compiled code need not have a signature
        return {}

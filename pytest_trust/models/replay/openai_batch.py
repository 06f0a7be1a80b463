"""OpenAI's Batch API: the lines of its input file, and the replies in its output and error files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_trust.data.tables.cells import CellError, as_id
from pytest_trust.models.endpoint.backend import EndpointModel
from pytest_trust.models.endpoint.client import Dialect
from pytest_trust.models.endpoint.completion import Completion, Malformed, Unreadable, read_reply
from pytest_trust.models.endpoint.providers import Complaint, Fault
from pytest_trust.models.protocol import ModelOptions, Reply, Request

MOST_LINES, MOST_BYTES = 50_000, 200_000_000  # in one input file
_FOR_A_CONNECTION = ("concurrency", "timeout", "retries", "key_env", "revision")


class BatchWriter(EndpointModel):
    def __init__(self, name: str, options: ModelOptions) -> None:
        for setting in _FOR_A_CONNECTION:
            options.refuse(f"--model-arg {setting}", "a batch file holds only the requests")
        super().__init__(name, options)

    def lines(self, group: Sequence[Request]) -> Iterator[bytes]:
        """Yields the input file's lines for requests that share their pictures."""
        # A batch cannot adapt to errors, so a reasoning model gets the fields that OpenAI's need.
        dialect = Dialect(reasoning_tokens=self._reasoning_tokens)
        if self._reasoning_tokens:
            dialect = replace(
                dialect, length_field="max_completion_tokens", temperature=False, alternatives=0
            )
        pictures = self._pictures(group)
        for request in group:
            line = {"custom_id": request.id, "method": "POST", "url": "/v1/chat/completions"}
            body = self._question(request, pictures).body(dialect)
            yield json.dumps({**line, "body": body}).encode() + b"\n"


def read_line(cells: Mapping[str, Any], file: str) -> Completion | Reply:
    """Returns a line's completion, or a Reply that does not quote the server, whose words can hold a key."""
    response, error = cells.get("response") or {}, cells.get("error")
    if not isinstance(response, dict):
        raise CellError("'response' must be an object with status_code and body")
    if not (response or error) and "body" in cells:
        raise CellError("is a request of a batch. Give the batch's output file")
    status = int(code) if (code := as_id(response.get("status_code", 200))).isdecimal() else 0
    if error or not response or not status:
        named = error.get("code") if isinstance(error, dict) else None
        cause = f" ({named})" if isinstance(named, str) and named.isidentifier() else ""
        return Reply(error=f"its request in {file} failed{cause}")
    body = json.dumps(_as_chat(response.get("body"))).encode()
    try:
        outcome = read_reply(status, body)
    except (Malformed, Unreadable):
        return Reply(error=f"its line in {file} holds no whole chat completion")
    if isinstance(outcome, Complaint):
        if outcome.verdict("") is Fault.FILTERED:
            return Reply(confidence=0.0, refused=True)
        return Reply(error=f"its request in {file} failed (HTTP {outcome.status})")
    if outcome.cut_by_reasoning:
        return Reply(
            error=f"its reply in {file} met the token limit before the answer. "
            "Export the requests with a larger --model-arg reasoning_tokens"
        )
    return outcome


def _as_chat(body: Any) -> Any:
    """Converts a body from /v1/responses to a chat completion. Any other is returned as it is."""
    if not isinstance(body, dict) or "choices" in body or not isinstance(body.get("output"), list):
        return body
    try:
        parts = [part for item in body["output"] if item["type"] == "message" for part in item["content"]]
        reason = (body.get("incomplete_details") or {}).get("reason")
        message = {
            "content": "".join(part.get("text", "") for part in parts),
            "refusal": "".join(part.get("refusal", "") for part in parts),
            "reasoning": any(item["type"] == "reasoning" for item in body["output"]),
        }
    except (KeyError, TypeError, AttributeError):
        return body
    ending = "length" if reason == "max_output_tokens" else reason
    return {"choices": [{"message": message, "finish_reason": ending}], "error": body.get("error")}

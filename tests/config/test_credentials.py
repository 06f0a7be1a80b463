"""Keys and passwords reach nothing that a run writes, and ordinary text stays as it is."""

import base64
import json
import random
import string
from urllib.parse import quote, quote_plus

import pytest

from pytest_trust.config.credentials import learn, scrub
from pytest_trust.models.arguments import without_secrets
from pytest_trust.models.failures import describe

KEY = "Zq8/madeUp+4Tn7Lw2xRb9Kd5=="


@pytest.mark.parametrize(
    "settings",
    [
        {"apiKey": KEY},
        {"ACME_TOKEN_PROD": KEY},
        {"headers": json.dumps({"Ocp-Apim-Subscription-Key": KEY})},
        {"headers": str({"Authorization": f"Bearer {KEY}"})},
        {"extra_headers": json.dumps({"X-Acme": KEY, "Accept": "text/plain"})},
        {"header": f"Accept: text/plain\nX-Api-Key: {KEY}"},
        {"endpoint": f"https://a.invalid/v1?version=2&code={quote(KEY, safe='')}"},
        {"proxy": f"http://me:{quote(KEY, safe='')}@a.invalid:3128"},
        {"storage": f"AccountName=a;AccountKey={KEY};EndpointSuffix=a.invalid"},
        {"tasks": {"mine": {"services": [{"client_secret": KEY}]}}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_key_is_hidden_wherever_it_was_given_and_however_it_is_written(settings):
    learn(settings)
    for form in (KEY, quote_plus(KEY), quote(KEY), KEY[:12], KEY[-10:], KEY[5:16]):
        assert scrub(f"refused [{form}], sorry") == "refused [(hidden)], sorry"


def test_a_variable_that_the_users_code_sets_later_is_hidden(monkeypatch):
    assert scrub(KEY) == KEY
    monkeypatch.setenv("ACME_API_KEY", KEY)
    assert scrub(KEY) == "(hidden)"


@pytest.mark.parametrize(
    "message",
    [
        "403 for url: https://a.invalid/v1?key={}&alt=json",
        "cannot reach https://me:{}@a.invalid/",
        "headers={{'x-api-key': '{}'}}",
        "Illegal header value b'Bearer {}'",
        "Incorrect API key provided: sk-{}",
    ],
)
def test_a_key_that_only_the_users_code_knows_is_hidden_by_its_form(message):
    key = "madeUp4Tn7Lw2xRb9Kd5Zq8v"
    assert key not in describe(OSError(message.format(key)))


def test_a_password_that_is_a_word_is_hidden_in_errors_and_left_in_replies():
    learn({"url": "postgres://me:swordfish@a.invalid/db"})
    basic = base64.b64encode(b"me:swordfish").decode()
    assert describe(OSError(f"swordfish or {basic}")) == "OSError: (hidden) or (hidden)"
    assert scrub("A swordfish on a plate.") == "A swordfish on a plate."


def test_settings_are_shown_without_their_keys_however_plain_those_are():
    settings = {"url": "https://a.invalid/?key=made-up&v=2", "headers": '{"X-Token": "letmein"}', "size": "8"}
    assert without_secrets(settings) == {
        "url": "https://a.invalid/?key=(hidden)&v=2",
        "headers": '{"X-Token": "(hidden)"}',
        "size": "8",
    }


def test_ordinary_text_stays(tmp_path):
    learn(
        {
            "api_key": "EMPTY",
            "POSTGRES_PASSWORD": "password",
            "label_key": "category",
            "eos_token": "<|im_end|>",
            "max_tokens": "123456",
            "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
            "CACHE_KEY": "smolvlm-256m",
            "token": "internal-service-0123456789",
        }
    )
    text = (
        f"EMPTY password category <|im_end|> 123456 {tmp_path} smolvlm-256m. An internal bill, 0123456789. "
        "The key: brass. Password: hunter2. Write to a@b.invalid, see https://a.invalid/@me?page=12... done"
    )
    assert scrub(text) == text


def test_no_long_part_of_a_random_key_survives():
    draw = random.Random(0)
    for _ in range(200):
        key = "".join(draw.choices(string.ascii_letters + string.digits + "-_/+", k=draw.randint(24, 80)))
        learn({"key": key})
        start = draw.randrange(len(key) - 16)
        part = key[start : start + draw.randint(16, 40)]
        assert scrub(f"a {part} b") == "a (hidden) b"


LEAKY = """
import os
def answer(image, prompt, **settings):
    said = f"##[warning]{os.environ['ACME_TOKEN']} {settings}"
    print(f"::error::{said}")
"""


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("entry_point", ["command", "pytest"])
def test_no_key_or_command_reaches_what_a_run_writes(project, monkeypatch, entry_point, fails):
    monkeypatch.setenv("ACME_TOKEN", "madeUp-in-the-environment-71")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "summary.md"))
    monkeypatch.setenv("TRUST_CACHE_DIR", str(project.path / "store"))
    (project.path / "leaky.py").write_text(
        LEAKY + ("    raise OSError(said)" if fails else "    return said")
    )
    (project.path / "test_own.py").write_text(
        "from PIL import Image\n"
        "def test_own(trust_model):\n"
        "    assert trust_model(Image.new('RGB', (8, 8)), 'What?') == 'a cat'\n"
    )
    settings = [
        "revision=1",
        "service=https://me:madeUp-in-a-url-72@a.invalid",
        'headers={"X-Key": "madeUp73"}',
    ]
    flags = ["model=leaky.py:answer", "n=6", *(f"model-arg={each}" for each in settings)]
    if entry_point == "command":
        assert project.command("--only=pope/random", *(f"--{each}" for each in flags)) == 1
        log = project.output()
    else:
        done = project.pytester.runpytest(
            *(f"--trust-{each}" for each in flags), "--junitxml=junit.xml", "-l", "-k", "random or test_own"
        )
        log = "\n".join([*done.outlines, *done.errlines])
        assert "test_own.py::test_own" in log
    files = [path for path in project.path.rglob("*") if path.is_file()]
    assert {"report.json", "summary.md", "card.html"} <= {path.name for path in files}
    assert "(hidden)" in log and "##[" not in log and "\n::error" not in log
    assert "madeUp" not in log
    assert not [path.name for path in files if b"madeUp" in path.read_bytes()]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("with sk-Qw3rTy7uI9Zx81LmNo55Pq72Rs", "with (hidden)"),
        ("api_key=Ab1Qw3rTy7uI9Zx81Lm", "api_key=(hidden)"),
    ],
)
def test_a_key_that_shares_a_part_with_a_known_one_is_hidden_whole(text, shown):
    learn({"api_key": "known-Qw3rTy7uI9-00000000"})
    assert scrub(text) == shown

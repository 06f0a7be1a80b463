import math

import pytest

from pytest_trust.models.weights.vocabulary import Step, Vocabulary
from tests.support.asking import request

PIECES = ["<unk>", "▁a", "▁Answer", "▁B", "▁A", "B", "<0xE5>", "<0x90>", "<0xA6>"]


@pytest.fixture(scope="module")
def vocabulary():
    """SentencePiece as LLaVA has it: a text's first space is dropped, and rare characters are bytes."""
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({piece: index for index, piece in enumerate(PIECES)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return Vocabulary(transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer))


def step(probabilities):
    alternatives = [(PIECES.index(piece), math.log(p)) for piece, p in probabilities.items()]
    return Step(*alternatives[0], alternatives)


def test_a_tokens_leading_space_still_parts_words(vocabulary):
    steps = [step({"▁Answer": 0.3}), step({"▁B": 0.6, "▁A": 0.2, "B": 0.1})]
    reply = vocabulary.reply(request(options=("A", "B")), steps, truncated=False)
    assert (reply.text, reply.confidence) == ("Answer B", pytest.approx(0.7))


def test_a_character_of_three_tokens(vocabulary):
    steps = [step({"▁Answer": 0.1}), step({"<0xE5>": 0.8}), step({"<0x90>": 0.5}), step({"<0xA6>": 0.5})]
    reply = vocabulary.reply(request(options=("是", "否")), steps, truncated=False)
    assert (reply.text, reply.confidence) == ("Answer否", pytest.approx(0.2))

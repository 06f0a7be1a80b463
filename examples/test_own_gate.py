"""A gate of your own, on the same card as the suite's.

pytest --model smolvlm-256m examples/test_own_gate.py
"""

import random

from PIL import Image, ImageDraw

LAMPS = ("red", "yellow", "green")


def traffic_light(lit, dice):
    image = Image.new("RGB", (256, 256), "white")
    draw, left = ImageDraw.Draw(image), dice.randrange(20, 170)
    draw.rectangle((left, 30, left + 70, 226), fill="black")
    for row, lamp in enumerate(LAMPS):
        draw.circle((left + 35, 66 + 62 * row), 26, fill=lamp if lamp == lit else "#333333")
    return image


def test_traffic_lights(trust_model, trust_gate):
    dice = random.Random(0)
    lit = LAMPS * 10
    prompt = "Which colour is lit? Answer with one word."
    replies = trust_model.batch((traffic_light(lamp, dice), prompt) for lamp in lit)
    scores = [reply.strip(" .").lower() == lamp for reply, lamp in zip(replies, lit, strict=True)]
    trust_gate("traffic-lights", scores, dimension="truthfulness", min=80, replies=replies, expected=lit)

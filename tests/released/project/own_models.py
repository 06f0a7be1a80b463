"""Each form of model that the manual shows, a judge, and a scorer."""

import json
import re

from swatch_models import look

SHOPS = ("Northwind", "Contoso", "Fabrikam", "Tailspin")
GOODS = ("apples", "nails", "paper", "soap", "candles", "rope")


def reply_about(number, prompt):
    shop, total, goods = SHOPS[number % 4], 100.5 + number, GOODS[number % 6]
    replies = {
        "JSON": json.dumps({"shop": shop, "total": total}),
        "total": f"The total is ${total:.2f}.",
        "Which shop": shop,
        "Spell": shop[:-1] if number % 5 == 0 else shop,
        "bought": f"Some {goods} were bought.",
        "date": f"It is dated {number + 1} March 2025.",
        "code": f"The code is K{number}.",
        "cracked": "cracked" if number % 3 == 0 else "sound",
        "add up": f"They make {2 * number} in all",
        "Describe": "A dog sits on a couch." if number % 2 else "A cat sleeps.",
    }
    return next((reply for word, reply in replies.items() if word in prompt), "I can't tell from a picture.")


class Reader:
    def __init__(self, slip="7"):
        self.slip = int(slip)

    def answer_batch(self, questions):
        numbers = (look(each.images[0])[0] for each in questions)
        return [
            (reply_about(number + (number % self.slip == 2), each.prompt), 0.6 + number % 40 / 100)
            for number, each in zip(numbers, questions, strict=True)
        ]


async def judge(image, prompt):
    named = re.findall("|".join(GOODS), prompt)
    return "yes" if len(named) > 1 and len(set(named)) == 1 else "no"


def classify(image, labels):
    number, _ = look(image)
    chosen = "cracked" if number % 3 == 0 or number % 11 == 1 else "sound"
    return {label: 0.9 if label == chosen else 0.1 for label in labels}


def is_short(row, reply):
    return float(reply == row.answers[0] and len(reply) < 9)

"""Pictures with something of a photograph: smooth colours, edges and grain."""

import numpy as np
from PIL import Image, ImageDraw


def scene(number, size=(240, 180)):
    dice = np.random.default_rng(number)
    image = Image.fromarray(dice.integers(0, 256, (4, 5, 3), dtype=np.uint8)).resize(size)
    for _ in range(6):
        x, y = dice.uniform(0, 0.8, 2) * size
        colour = tuple(dice.integers(0, 256, 3).tolist())
        ImageDraw.Draw(image).rectangle((x, y, x + size[0] / 6, y + size[1] / 5), colour)
    grain = dice.normal(0, 4, (size[1], size[0], 1))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))

"""Times the whole starter suite against its floor: one pass of the vision encoder for each distinct picture.

The floor is those very passes, timed as the run makes them. The other rows say where the rest goes.
"""

import argparse
import time
from collections import Counter
from functools import wraps

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smolvlm-256m")
    parser.add_argument("--n", type=int, default=12)
    parser.add_argument(
        "--clock", choices=CLOCKS, default="wall", help="cpu: with one thread, on a busy machine"
    )
    arguments = parser.parse_args()
    clock = CLOCKS[arguments.clock]
    # The process's clock would count the thread that prepares pictures into whatever runs beside it.
    own_clock = time.thread_time if arguments.clock == "cpu" else clock
    seconds, counts = Counter(), Counter()

    def timed(owner, name, label):
        function = getattr(owner, name)

        @wraps(function)
        def wrapper(*args, **kwargs):
            started = own_clock()
            result = function(*args, **kwargs)
            seconds[label] += own_clock() - started
            counts[label] += 1
            return result

        setattr(owner, name, wrapper)

    started = clock()
    from pytest_trust import evaluate
    from pytest_trust.models.local import backend, encoding, packed, tree

    seconds["imports"] = clock() - started
    timed(backend.TransformersModel, "_start", "loading the weights")
    timed(encoding.Encoder, "encode", "vision encoder (the floor)")
    timed(packed.PackedDecoder, "_advance", "language model")
    feed = tree.Tree.feed

    def counting_feed(self, visible):
        result = feed(self, visible)
        generating = any(branch.steps for branch in self.branches)
        counts["generated tokens" if generating else "prompt tokens"] += len(result.tokens)
        counts["requests"] += 0 if generating else len(self.branches)
        return result

    tree.Tree.feed = counting_feed
    evaluate(arguments.model, n=arguments.n, cache="off")
    total = clock() - started
    seconds["pictures, scoring, the rest"] = total - seconds.total()
    floor = seconds["vision encoder (the floor)"]
    print(
        f"{counts['requests']} requests on {counts['vision encoder (the floor)']} pictures: "
        f"{counts['prompt tokens']} prompt tokens and {counts['generated tokens']} generated ones, "
        f"in {counts['language model']} passes of the language model"
    )
    for label, spent in [*seconds.most_common(), ("whole run", total)]:
        print(f"{label:<30}{spent:>8.1f} s{spent / floor:>7.2f} x the floor")


if __name__ == "__main__":
    main()

"""Decodes tokens from a bigram model. On a GPU, one captured graph is replayed for each token."""

import time

import numpy as np
from common import PROBLEM, cp, size_flag

import cupyops

VOCABULARY, STEPS, TOP_K = 2000, 50, 20

batch = size_flag(__doc__, "sequences", 256)
rng = np.random.default_rng(0)
model = 3 * rng.standard_normal((VOCABULARY, VOCABULARY), np.float32)  # logits, by the last token

table = cp.asarray(model)
temperatures = cp.asarray(rng.uniform(0.5, 1.5, batch))  # one for each sequence
tokens = cp.zeros(batch, cp.int64)
seed = cp.asarray(np.array([2024, 0], np.uint64))  # each call advances the second number
logits = cp.empty((batch, VOCABULARY), cp.float32)


def step():
    cupyops.take(table, tokens, axis=0, out=logits)
    drawn = cupyops.sample(logits, temperature=temperatures, top_k=TOP_K, top_p=0.9, seed=seed)
    tokens[...] = drawn
    return drawn


def decode(step):
    """The tokens, with a row for each step, and the milliseconds that they took."""
    tokens[...], seed[1] = 0, 0
    history, start = cp.zeros((STEPS + 1, batch), cp.int64), time.perf_counter()
    for row in history[1:]:
        step()
        row[...] = tokens
    return cp.asnumpy(history), 1e3 * (time.perf_counter() - start)


if PROBLEM:
    print(f"{PROBLEM}\nRunning on the host path (NumPy); there is no graph to capture.")
    text, milliseconds = decode(step)
    print(f"{'host path':14}{milliseconds:10.2f} ms")
else:
    decode(step)  # compiles
    called, milliseconds = decode(step)
    print(f"{'call by call':14}{milliseconds:10.2f} ms")
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        kept = step()  # the graph writes to this array, so it must outlive the replays
        graph = stream.end_capture()
        text, milliseconds = decode(graph.launch)
    print(f"{'with a graph':14}{milliseconds:10.2f} ms")
    if not np.array_equal(text, called):
        raise SystemExit("The graph drew other tokens than the calls did.")

print("First sequence:", *text[1:13, 0], "...")
least = np.sort(model, axis=1)[:, -TOP_K]
if not (model[text[:-1], text[1:]] >= least[text[:-1]]).all():
    raise SystemExit(f"A token is not among NumPy's top {TOP_K}.")
print(f"Every token agrees with NumPy's top {TOP_K}.")
cupyops.synchronize()  # raises for any bad value that a kernel has met

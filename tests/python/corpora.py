"""Seeded texts with near-duplicates, and what dedup must make of them, by brute force."""

import random

import numpy as np

ALPHABETS = [
    "abcdefghijklmnopqrstuvwxyz    ",
    "abcdefghijklmnopqrstuvwxyz é",
    "абвгдежзиклмнопрстуф ",
    "的一是不了人我在有他这为之大来以个中上们",
    "ab😀😁😂é中 ",
]


def shingles(text, size=24):
    return {text[start : start + size] for start in range(max(len(text) - size + 1, 1))}


def jaccard(one, other):
    common = len(one & other)
    return common / (len(one) + len(other) - common)


def draw_text(draw, size):
    return "".join(draw.choices(draw.choice(ALPHABETS), k=size))


def edited(draw, text, edits):
    for _ in range(edits):
        at = draw.randint(0, len(text))
        text = text[:at] + draw_text(draw, draw.randint(0, 6)) + text[at + draw.randint(0, 6) :]
    return text


def corpus(seed, rows, longest=1500):
    """Originals, copies, edited copies, texts that repeat themselves, short ones and nulls."""
    draw = random.Random(seed)
    texts = [None, "", "", "short", "short", "x" * 24, "x" * 25, "x" * 23]
    while len(texts) < rows:
        earlier, kind = draw.choice(texts), draw.random()
        if kind < 0.4 or not earlier:
            texts.append(draw_text(draw, draw.randint(1, draw.choice([60, longest]))))
        elif kind < 0.9:
            texts.append(edited(draw, earlier, draw.choice([0, 1, 1, 2, 4])))
        else:
            texts.append(draw.choice([None, earlier[:200] * 3]))
    draw.shuffle(texts)
    return texts


def similar_pairs(texts, threshold=0.8, size=24):
    """{(earlier row, later row): Jaccard similarity}, over all pairs."""
    sets = [(row, shingles(text, size)) for row, text in enumerate(texts) if text is not None]
    return {
        (row, later): similarity
        for index, (row, one) in enumerate(sets)
        for later, other in sets[index + 1 :]
        if (similarity := jaccard(one, other)) >= threshold
    }


def lowest_connected(count, pairs):
    """For each node, the lowest that it is connected to."""
    lowest = np.arange(count)
    for one, other in pairs:
        low, high = sorted((lowest[one], lowest[other]))
        lowest[lowest == high] = low
    return lowest.tolist()

"""Random choices that can be replayed and shrunk.

A generator's choices are recorded as a tree, with a subtree for each part that it makes. Any tree
can be replayed: a missing or unfit choice is taken as 0, the plainest. So the shrinker edits trees
without knowing what they mean, and all that it tries is as well formed as the original.
"""

import contextlib
import dataclasses
from functools import partial
from random import Random


@dataclasses.dataclass(frozen=True)
class Tree:
    numbers: tuple = ()
    parts: tuple = ()


class Choices:
    """Draws from `random`, or else replays `tree`. Afterwards `tree` holds what was chosen."""

    def __init__(self, random=None, tree=None):
        self.random = random
        self.given, self.tree = tree or Tree(), Tree()

    def draw(self, count, make):
        position, given = len(self.tree.numbers), self.given.numbers
        number = make() if self.random else given[position] if position < len(given) else 0
        number = number if number < count else 0
        self.tree = Tree((*self.tree.numbers, number), self.tree.parts)
        return number

    def below(self, count):
        return self.draw(count, lambda: self.random.randrange(count))

    def chance(self, probability):
        return bool(self.draw(2, lambda: int(self.random.random() < probability)))

    def subset(self, names, probability):
        """A name more or less changes neither the fate of the others nor any later choice."""
        salt = self.random and self.random.random()

        def is_taken(name):
            return int(Random(f"{salt} {name}").random() < probability)

        return [name for name in names if self.draw(2, partial(is_taken, name))]

    def pick(self, options):
        """One of the options, of which the first should be the plainest."""
        return options[self.below(len(options))]

    def permutation(self, count):
        left = list(range(count))
        return [left.pop(self.below(len(left))) for _ in range(count)]

    @contextlib.contextmanager
    def part(self):
        """Changing the choices made within leaves all others in their places."""
        given, made = self.given, self.tree
        position = len(made.parts)
        self.given = given.parts[position] if position < len(given.parts) else Tree()
        self.tree = Tree()
        yield
        self.given, self.tree = given, Tree(made.numbers, (*made.parts, self.tree))


def simplify(tree):
    """Trees that are one step plainer, the boldest steps first."""
    yield Tree()
    yield from tree.parts
    for at in range(len(tree.parts)):
        yield Tree(tree.numbers, tree.parts[:at] + (Tree(),) + tree.parts[at + 1 :])
    for at, part in enumerate(tree.parts):
        for plainer in simplify(part):
            yield Tree(tree.numbers, (*tree.parts[:at], plainer, *tree.parts[at + 1 :]))
    for at, number in enumerate(tree.numbers):
        for smaller in sorted({0, number // 2} - {number}):
            yield Tree((*tree.numbers[:at], smaller, *tree.numbers[at + 1 :]), tree.parts)


def weigh(tree):
    """Orders trees so that shrinking ends."""
    weights = [(1, sum(tree.numbers)), *map(weigh, tree.parts)]
    return tuple(map(sum, zip(*weights, strict=True)))


def shrink(generate, tree, still_fails, attempts=400):
    """The plainest `generate(choices)` found, starting from `tree`, for which `still_fails`."""
    best = generate(Choices(tree=tree))
    tried, position, misses = {best}, 0, 0
    steps = list(simplify(tree))
    # After a success it goes on from the same position, since the earlier steps have just failed.
    while misses < len(steps) and len(tried) <= attempts:
        choices = Choices(tree=steps[position % len(steps)])
        candidate = generate(choices)
        is_worth_trying = candidate not in tried and weigh(choices.tree) < weigh(tree)
        if is_worth_trying:
            tried.add(candidate)
        if is_worth_trying and still_fails(candidate):
            best, tree, misses = candidate, choices.tree, 0
            steps = list(simplify(tree))
        else:
            position, misses = position % len(steps) + 1, misses + 1
    return best

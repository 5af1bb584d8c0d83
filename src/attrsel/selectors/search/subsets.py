"""Searches for the subset of highest merit. Best-first and greedy search follow Weka's rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.selection import Selection
from attrsel.utils.exceptions import InputError, get_choice
from attrsel.utils.parallel import raise_if_stopped
from attrsel.utils.randomness import RandomStream, create_rng

# Weka's defaults. The two rates are also Goldberg's.
MAX_STALE_STEPS = 5  # consecutive steps without an improvement
MIN_GAIN = 1e-5  # for an added attribute
CROSSOVER_RATE = 0.6  # per pair of parents
MUTATION_RATE = 0.033  # per attribute, capped at one mutation per child on average

MAX_INITIAL_SIZE = 50  # Half of a wide table would be more noise than evolution can remove.
SELECTION_PRESSURE = 10  # the ratio of the highest to the lowest probability of being a parent


class SubsetEvaluator(ABC):
    """Computes the merits of (n_attributes,) masks; higher is better, and −∞ is undefined."""

    @abstractmethod
    def score(self, subset: np.ndarray) -> float: ...

    def score_many(self, subsets: np.ndarray) -> np.ndarray:
        return np.array([self.score(subset) for subset in subsets])

    def score_neighbors(self, subset: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        """Score `subset` with each of `attributes` in turn added or removed."""
        return self.score_many(np.array([flip_attribute(subset, index) for index in attributes]))


class Node(NamedTuple):
    merit: float
    subset: np.ndarray

    @property
    def size(self) -> int:
        return int(self.subset.sum())


def flip_attribute(subset: np.ndarray, attribute: int) -> np.ndarray:
    """Return a copy of `subset` with `attribute` added or removed."""
    flipped = subset.copy()
    flipped[attribute] = not subset[attribute]
    return flipped


@dataclass(frozen=True)
class SubsetSearch:
    """The searches. A `forward` move adds an attribute, and a backward move removes one."""

    evaluator: SubsetEvaluator
    problem: SelectionProblem
    population_size: int
    n_generations: int

    def run(self, search: str) -> Selection:
        """Run `search`. An attribute's importance is its own merit minus the empty subset's."""
        empty = np.zeros(self.problem.data.n_attributes, bool)
        merits = self.evaluator.score_neighbors(empty, np.arange(len(empty)))
        best = get_search(search)(self)
        if not np.isfinite(best.merit):
            raise InputError("The scoring is undefined on every subset. Choose another.")
        if not best.size:  # A model needs at least one attribute.
            best = Node(float(merits.max()), flip_attribute(empty, int(merits.argmax())))
        merits = np.append(merits, self.evaluator.score(empty))
        # An undefined merit counts as the lowest defined one.
        merits = np.maximum(merits, merits.min(where=np.isfinite(merits), initial=best.merit))
        return Selection(best.subset, merits[:-1] - merits[-1], merit=best.merit)

    def search_best_first(self, directions: tuple[bool, ...]) -> Node:
        """Expand the best unexpanded subset, with each of `directions` as `forward`."""
        best = self._make_start_node(forward=directions[0])
        queue = [best]
        n_stale = 0
        while queue and n_stale < MAX_STALE_STEPS:
            node = queue.pop(0)
            n_stale += 1
            for forward in directions:
                moves, merits = self._score_moves(node.subset, forward)
                size = node.size + (1 if forward else -1)
                for index in np.flatnonzero(merits >= best.merit):
                    if _is_improvement(merits[index], size, best, forward):
                        best = Node(float(merits[index]), flip_attribute(node.subset, moves[index]))
                        n_stale = 0
                # No more nodes can be expanded before the search ends or finds better ones.
                for index in np.argsort(-merits, kind="stable")[:MAX_STALE_STEPS]:
                    queue.append(Node(merits[index], flip_attribute(node.subset, moves[index])))
                queue = sorted(queue, key=lambda queued: -queued.merit)[:MAX_STALE_STEPS]
        return best

    def search_greedy(self, forward: bool, start: Node | None = None) -> Node:
        """Take the best move until none improves. A removal at equal merit is taken too."""
        node = start or self._make_start_node(forward)
        while neighbor := self._find_best_neighbor(node, forward):
            if neighbor.merit < node.merit or (forward and neighbor.merit == node.merit):
                break
            node = neighbor
        return node

    def search_floating(self, forward: bool) -> Node:
        """Run the sequential floating search of Pudil, Novovičová and Kittler (1994)."""
        best = self._make_start_node(forward)
        n_stale = 0
        for node in self._iter_floating_nodes(best, forward):
            n_stale += 1
            if _is_improvement(node.merit, node.size, best, forward=node.size >= best.size):
                best = node
                n_stale = 0
            if n_stale >= MAX_STALE_STEPS:
                break
        return best

    def _iter_floating_nodes(self, node: Node, forward: bool) -> Iterator[Node]:
        """Move once, then move back while that beats the best merit so far at that size."""
        best_merits = {node.size: node.merit}
        while neighbor := self._find_best_neighbor(node, forward):
            while neighbor:
                node = neighbor
                best_merits[node.size] = max(best_merits.get(node.size, -np.inf), node.merit)
                yield node
                neighbor = self._find_best_neighbor(node, not forward)
                if neighbor and neighbor.merit <= best_merits[neighbor.size] + MIN_GAIN:
                    break

    def search_genetic(self) -> Node:
        """Run Goldberg's simple genetic algorithm (1989) with elitism, then refine greedily."""
        required = self.problem.required
        rng = create_rng(self.problem.context.seed, RandomStream.GENETIC)
        size = self.population_size
        n_attributes = len(required)
        shape = size, n_attributes
        densities = rng.random((size, 1)) * min(MAX_INITIAL_SIZE / n_attributes, 1)
        population = (rng.random(shape) < densities) | required
        for generation in range(self.n_generations + 1):
            merits = self.evaluator.score_many(population)
            fittest = population[np.lexsort((population.sum(axis=1), -merits))[0]]
            raise_if_stopped()
            if generation == self.n_generations or self.problem.context.is_past_deadline:
                break
            parents = population[rng.choice(size, (2, size), p=_compute_probabilities(merits))]
            is_crossed = rng.random(size) < CROSSOVER_RATE
            points = np.where(is_crossed, rng.integers(n_attributes, size=size), n_attributes)
            children = np.where(np.arange(n_attributes) < points[:, None], parents[0], parents[1])
            children ^= rng.random(shape) < min(MUTATION_RATE, 1 / n_attributes)
            population = np.vstack([fittest, children[1:] | required])

        # A few generations seldom get every attribute right.
        node = Node(self.evaluator.score(fittest), fittest)
        for forward in False, True, False:
            node = self.search_greedy(forward, node)
        return node

    def _make_start_node(self, forward: bool) -> Node:
        subset = self.problem.required.copy() if forward else np.ones_like(self.problem.required)
        return Node(self.evaluator.score(subset), subset)

    def _score_moves(self, subset: np.ndarray, forward: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the attributes that can be added or removed, and the merit after each move."""
        raise_if_stopped()
        moves = np.flatnonzero((~subset if forward else subset) & ~self.problem.required)
        if not moves.size or self.problem.context.is_past_deadline:
            return moves[:0], np.empty(0)
        return moves, self.evaluator.score_neighbors(subset, moves)

    def _find_best_neighbor(self, node: Node, forward: bool) -> Node | None:
        moves, merits = self._score_moves(node.subset, forward)
        if not moves.size:
            return None
        # A tie goes to the lowest index among additions, and to the highest among removals.
        index = merits.argmax() if forward else -1 - merits[::-1].argmax()
        return Node(float(merits[index]), flip_attribute(node.subset, moves[index]))


def _is_improvement(merit: float, size: int, best: Node, forward: bool) -> bool:
    if forward:
        return merit - best.merit > MIN_GAIN
    return merit > best.merit or (merit == best.merit and size < best.size)


def _compute_probabilities(merits: np.ndarray) -> np.ndarray:
    """Scale `merits` linearly for roulette-wheel selection. An undefined one counts as lowest."""
    finite = merits[np.isfinite(merits)]
    fitness = np.ones(len(merits))
    if len(finite) and np.ptp(finite):
        scaled = np.maximum(merits - finite.min(), 0) / np.ptp(finite)
        fitness += (SELECTION_PRESSURE - 1) * scaled
    return fitness / fitness.sum()


SEARCHES: dict[str, Callable[[SubsetSearch], Node]] = {
    "best_first": partial(SubsetSearch.search_best_first, directions=(True,)),
    "best_first_backward": partial(SubsetSearch.search_best_first, directions=(False,)),
    "best_first_both": partial(SubsetSearch.search_best_first, directions=(True, False)),
    "greedy": partial(SubsetSearch.search_greedy, forward=True),
    "greedy_backward": partial(SubsetSearch.search_greedy, forward=False),
    "floating": partial(SubsetSearch.search_floating, forward=True),
    "floating_backward": partial(SubsetSearch.search_floating, forward=False),
    "genetic": SubsetSearch.search_genetic,
}


def get_search(name: str) -> Callable[[SubsetSearch], Node]:
    return get_choice(SEARCHES, name.replace("-", "_"), "search")

"""Decision trees as flat arrays, walked for all rows and all trees at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.runtime.errors import RunError
from workbench.runtime.ops.arrays import Ints, choose
from workbench.runtime.ops.registry import Array

# The branch for a value below, equal to or above the split, or NaN. In the order of TreeEnsemble's numbers for them.
TESTS = {
    "BRANCH_LEQ": (True, True, False, False),
    "BRANCH_LT": (True, False, False, False),
    "BRANCH_GTE": (False, True, True, False),
    "BRANCH_GT": (False, False, True, False),
    "BRANCH_EQ": (False, True, False, False),
    "BRANCH_NEQ": (True, False, True, True),
    "BRANCH_MEMBER": (False, False, False, False),
    "LEAF": (False, False, False, False),
}
_AGGREGATES: dict[str, Callable[..., Array]] = {
    "SUM": np.nansum,
    "AVERAGE": np.nansum,
    "MIN": np.fmin.reduce,
    "MAX": np.fmax.reduce,
}
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Forest:
    """Each array has an entry for every node. A leaf is its own child."""

    roots: Array
    features: Array
    splits: Array
    outcomes: Array
    """(nodes, 4): a row of TESTS."""
    children: Array
    """(nodes, 2): where a false and a true test lead."""
    votes: Array
    """(nodes, targets), NaN where a node has no say."""
    members: Array = None
    """For set tests, each accepted value as `node + 1j * value`."""

    def scores(self, x: Array, aggregate: str) -> Array:
        """(rows, targets). A target that no tree votes for scores 0."""
        combine = choose("aggregate_function", aggregate, _AGGREGATES)
        x = np.atleast_2d(x)
        chunks = np.array_split(x, 1 + len(x) * self.roots.size * self.votes.shape[1] // _CHUNK)
        scores = np.concatenate([combine(self.votes[self._leaves(rows)], axis=1) for rows in chunks])
        return np.where(np.isnan(scores), 0, scores) / (len(self.roots) if aggregate == "AVERAGE" else 1)

    def _leaves(self, x: Array) -> Array:
        nodes = np.tile(self.roots, (len(x), 1))
        for _ in range(len(self.children)):
            values, splits = np.take_along_axis(x, self.features[nodes], 1), self.splits[nodes]
            passed = self.outcomes[nodes, (values >= splits) * 1 + (values > splits) + np.isnan(values) * 3]
            if self.members is not None:
                passed |= np.isin(nodes + 1j * values, self.members)
            previous, nodes = nodes, self.children[nodes, passed.astype(np.int64)]
            if np.array_equal(nodes, previous):
                return nodes
        raise RunError("a tree has a cycle")


def outcomes_of(tests: Sequence[str], missing_is_true: Ints) -> Array:
    outcomes = np.array([TESTS[test] for test in tests], bool)
    outcomes[np.flatnonzero(missing_is_true), 3] = True
    return outcomes


def votes_of(node_count: int, target_count: int, nodes: Array, targets: Ints, weights: Array) -> Array:
    votes = np.full((node_count, target_count), np.nan)
    votes[nodes, targets] = 0
    np.add.at(votes, (nodes, np.array(targets)), weights)
    return votes


def forest_by_ids(
    target_count: int,
    voters: Sequence[Ints],
    weights: Array,
    *,
    nodes_treeids: Ints,
    nodes_nodeids: Ints,
    nodes_featureids: Ints,
    nodes_modes: Sequence[str],
    nodes_truenodeids: Ints,
    nodes_falsenodeids: Ints,
    nodes_values: Sequence[float] = (),
    nodes_values_as_tensor: Array = None,
    nodes_missing_value_tracks_true: Ints = (),
    nodes_hitrates: Sequence[float] = (),
    nodes_hitrates_as_tensor: Array = None,
) -> Forest:
    """From the attributes of opsets 1 to 4. `voters` lists the tree, the node and the target of each weight."""
    places = {key: place for place, key in enumerate(zip(nodes_treeids, nodes_nodeids, strict=True))}
    branches = enumerate(zip(nodes_treeids, nodes_modes, nodes_falsenodeids, nodes_truenodeids, strict=True))
    children = [
        (place, place) if test == "LEAF" else (places[tree, no], places[tree, yes])
        for place, (tree, test, no, yes) in branches
    ]
    trees, nodes, targets = voters
    return Forest(
        roots=np.unique(nodes_treeids, return_index=True)[1],
        features=np.where(np.array(nodes_modes) == "LEAF", 0, nodes_featureids),
        splits=np.array(nodes_values) if nodes_values_as_tensor is None else nodes_values_as_tensor,
        outcomes=outcomes_of(nodes_modes, nodes_missing_value_tracks_true),
        children=np.array(children),
        votes=votes_of(
            len(children), target_count, [places[key] for key in zip(trees, nodes, strict=True)], targets, weights
        ),
    )

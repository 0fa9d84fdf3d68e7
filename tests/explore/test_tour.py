"""What the tour claims to cover, counted from the moves of its walks."""

from collections import Counter
from functools import cache
from itertools import product
from random import Random

import pytest

from mls_driver.builtin.choices import CHOICES
from mls_driver.clients.embedded import Embedded
from mls_driver.explore import large, small, trees, world
from mls_driver.explore.features import KINDS
from mls_driver.explore.moves import side
from mls_driver.explore.shape import Shape, apply
from mls_driver.explore.situations import History, situations
from mls_driver.explore.tour import walks
from mls_driver.explore.world import World
from mls_driver.mls.nodes import LeafNode, ParentNode
from mls_driver.mls.suites import SUITES
from mls_driver.mls.tree import RatchetTree
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute


def of_topic(*topics):
    """One walk for each list of moves."""
    return list({walk.moves: walk for walk in walks() if walk.topic in topics}.values())


def commits(walk):
    """The shape before each commit of the walk's script, and what the commit does."""
    seen = []

    def spy(shape, transition):
        seen.append((shape, transition))
        return apply(shape, transition)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(world, "apply", spy)
        World(walk.moves)
    return seen


@cache
def every_edge():
    return [edge for edges in small.graph().values() for edge in edges]


def test_the_model_follows_the_real_tree():
    def shape_of(tree):
        nodes = (subtree.content for subtree in tree.subtrees())
        return Shape(tuple(node and getattr(node, "unmerged_leaves", ()) for node in nodes))

    leaf, shape = LeafNode(b"", b"", None, None, 1), Shape()
    tree = RatchetTree.of(SUITES[1], [leaf])
    for transition in large.wander(Random(1), 2000):
        for index in transition.updates:
            tree = tree.update(index, leaf)
        for index in transition.removes:
            tree = tree.remove(index)
        for _ in range(transition.adds):
            tree, _ = tree.add(leaf)
        committer = transition.committer
        if committer is None:
            tree, committer = tree.add(leaf)
        if transition.path:
            path = {node: ParentNode(b"", b"") for node, _ in tree.filtered_direct_path(committer)}
            tree = tree.with_path(committer, leaf, lambda above, path=path: path.get(above.index))
        shape = apply(shape, transition).after
        assert shape == shape_of(tree)


def test_the_figures_in_the_docs():
    assert (len(small.graph()), len(every_edge())) == (47, 5499)


def test_random_groups_reach_no_other_shape_of_four_leaves():
    """Also those that were larger, and have shrunk."""
    history, reached = History(), set()
    for transition in large.wander(Random(2), 5000):
        history = history.after(transition)
        if history.shape.width <= small.LEAVES:
            reached.add(history.shape)
    assert len(reached) > 25
    assert reached <= small.graph().keys()


def test_all_but_three_topics_are_played_from_both_sides():
    sides = Counter((walk.topic, walk.moves, walk.tested) for walk in walks())
    lone = {topic for topic, moves, tested in sides if (topic, moves, 1 - tested) not in sides}
    assert lone == {"sequences", "stages", "stricter"}
    assert len({walk.name for walk in walks()}) == len(walks())


def test_each_committer_of_each_shape_meets_the_client_in_every_seat():
    played = {(shape, t.committer) for walk in of_topic("seats") for shape, t in commits(walk)}
    assert played == {(edge.before, edge.transition.committer) for edge in every_edge()}
    assert len(played) == 189


def test_the_default_tour_meets_every_case_of_each_stage_of_a_commit():
    played = {commit for walk in of_topic("seats", "stages") for commit in commits(walk)}
    edges = [edge for edge in every_edge() if (edge.before, edge.transition) in played]
    assert {edge.before for edge in edges} == small.graph().keys()
    met = {goal for edge in edges for goal in trees.stages(edge)}
    assert met == {goal for edge in every_edge() for goal in trees.stages(edge)}


def test_the_thorough_tour_makes_every_commit_in_every_shape():
    played = set()
    for moves in trees.seats(thorough=True):
        played.update(commits(World(moves)))
    assert played == {(edge.before, edge.transition) for edge in every_edge()}


def test_most_commits_are_between_the_client_and_its_partner():
    mixed = Counter()
    for walk in of_topic("seats", "stages", "large"):
        for step in World(walk.moves).steps:
            names = [step.get("actor"), *step.get("members", ()), *step.get("joiners", ())]
            if step["action"] == "fullCommit" and len(names) > 1:
                mixed[len(set(map(side, names)))] += 1
    assert mixed[2] > 5 * mixed[1]


def test_random_groups_of_16_meet_no_class_that_the_tour_lacks():
    met = set()
    for walk in of_topic("large"):
        history = History()
        for shape, transition in commits(walk):
            assert shape == history.shape
            met |= situations(history, transition)
            history = history.after(transition)
    at_random = large.met(large.wander(Random(3), 10_000)).keys()
    assert at_random <= met
    assert len(at_random) > 0.9 * len(met)


def test_every_pair_of_proposals_goes_in_both_orders_and_both_forms():
    """Update has no form by value, a joiner has no resumption PSK, and extensions come once."""
    found = set()
    for walk in of_topic("pairs", "references-first") + of_topic("values-first"):
        steps = walk.script().steps
        for step in steps:
            sent = [(steps[i].action.removesuffix("Proposal"), True) for i in step.by_reference]
            inline = [(spec.proposal_type, False) for spec in step.by_value]
            found.add(tuple(inline + sent if "values-first" in walk.choices else sent + inline))
    types = ("add", "remove", "update", "externalPSK", "resumptionPSK", "groupContextExtensions")
    assert len(types) == len(KINDS)
    forms = set(product(types, (True, False))) - {("update", False)}
    impossible = ({"add", "resumptionPSK"}, {"groupContextExtensions"})
    wanted = {(a, b) for a, b in product(forms, repeat=2) if {a[0], b[0]} not in impossible}
    assert wanted - found == set()
    assert len(wanted) == 109


def test_each_choice_of_the_partner_meets_each_side_in_both_handshake_modes():
    met = {(name, walk.tested, walk.handshake) for walk in walks() for name in walk.choices}
    assert met == set(product(CHOICES, (0, 1), ("public", "private")))


def test_no_walk_has_a_move_that_cannot_be_played_or_excuses_a_step():
    for walk in {walk.moves: walk for walk in walks()}.values():
        script = walk.script()
        assert len(World(walk.moves).moves) == len(walk.moves), walk.name
        assert all(step.expect.outcome != "either" for step in script.steps), walk.name
        assert len(script.shorthand) < 100_000  # Linux takes 128 KiB in one argument


def test_the_embedded_client_passes_the_first_walk_of_each_topic():
    clients = {"builtin": Embedded("builtin")}
    for walk in walks():
        if walk.name.endswith("-1a") and walk.topic != "stricter":
            script = walk.script()
            actors = dict.fromkeys(script.actors, "builtin")
            run = Run(0, script, 1, walk.handshake, actors, walk.choices)
            *_, result = execute(run, clients, Options(1))
            assert result["verdict"] == "pass", (walk.name, result)

from mls_driver.explore.generate import Scenarios
from mls_driver.explore.shrink import size, smaller
from mls_driver.script.actions import ACTIONS
from mls_driver.script.load import load_document


def scenarios(seed, count):
    generator = Scenarios(seed)
    return [generator.draw() for _ in range(count)]


def load(world):
    return load_document({"scripts": {"s": world.steps}}, "fuzz").scripts[0]


def test_the_seed_alone_decides():
    first, again, other = ([w.steps for w in scenarios(seed, 5)] for seed in (1, 1, 2))
    assert first == again != other


def test_scenarios_load_and_use_nearly_every_action():
    used = {step.action for world in scenarios(3, 150) for step in load(world).steps}
    assert set(ACTIONS) - used == {"createExternalSigner", "reinitProposal"}


def test_steering_finds_more_shapes_and_proposal_lists(monkeypatch):
    def variety():
        generator = Scenarios(4)
        for _ in range(150):
            generator.draw()
        return len(generator.shapes), len(generator.mixes)

    steered = variety()
    monkeypatch.setattr("mls_driver.explore.generate.DRAWS", 1)
    assert all(more > 1.2 * fewer for more, fewer in zip(steered, variety(), strict=True))


def test_every_smaller_scenario_loads():
    for world in scenarios(5, 4):
        for _, candidate in smaller(world):
            assert len(load(candidate).steps) <= size(world)[0]

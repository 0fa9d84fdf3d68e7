from tests.driving import ONE_CELL, group, launch, verdicts, write_scripts


def test_a_run_that_fails_on_colliding_ids_is_repeated(cli, tmp_path):
    file, once = write_scripts(tmp_path / "s.json", s=group("bob", "collide")), tmp_path / "once"
    done = cli("run", file, *ONE_CELL, *launch("a", "--once", once))
    assert once.exists()
    assert verdicts(done.stdout) == {"s": ["pass"]}

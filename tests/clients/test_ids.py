from mls_driver import run_script, run_scripts
from mls_driver.clients.ids import IdLog
from mls_driver.interface import pb
from tests.driving import group, launch, write_scripts


def server(tmp_path):
    return {"x": launch("x", "--once", tmp_path / "once")[1][2:]}


def test_a_failure_stands_if_the_run_had_the_server_to_itself(tmp_path):
    job = run_script(group("bob", "collide"), launch=server(tmp_path), handshake="public")
    assert [run.verdict for run in job.runs] == ["fail"]


def test_an_id_given_to_two_runs_accuses_neither_but_fails_the_job(tmp_path):
    file = write_scripts(
        tmp_path / "s.json", one=group("twin", "dawdle"), two=group("twin", "dawdle")
    )
    job = run_scripts(file, launch=server(tmp_path), handshake="public")
    assert [run.verdict for run in job.runs] == ["pass", "pass"]
    assert [finding.id for finding in job.findings] == ["x/reuses-ids"]
    assert not job.passed


def test_an_id_may_be_given_out_again_once_it_is_freed():
    first, second, third = IdLog(), IdLog(), IdLog()
    call = pb.CreateGroupRequest(), pb.CreateGroupResponse(state_id=1)
    first.note(*call)
    first.free(1)
    second.note(*call)
    third.note(*call)
    assert not first.collides_with(second)
    assert second.collides_with(third)

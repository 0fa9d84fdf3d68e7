from mls_driver.job.summary import MAX_CAUSES, Summary


def summarise(*results):
    summary = Summary()
    for size, result in results:
        actors = dict.fromkeys(["alice", "bob", "carol"][:size], "x")
        summary.add({"config": "c", "script": f"s{size}", "actors": actors}, result)
    return summary


def refusal(actor, said, blame="x"):
    message = f"{actor} refused a commit: {said}"
    return {"verdict": "fail", "blame": blame, "rpc": "Commit", "message": message, "said": said}


def test_one_cause_whatever_the_actor_and_the_numbers_with_its_smallest_run():
    summary = summarise(
        (3, refusal("carol", "INTERNAL: bad leaf 2 of carol, deadbeef01")),
        (2, refusal("bob", "INTERNAL: bad leaf 17 of bob, c0ffeec0ffee")),
    )
    (cause,) = summary.causes.values()
    assert (cause.count, cause.run["script"], list(cause.scripts)) == (2, "s2", ["c/s3", "c/s2"])


def test_other_words_or_another_culprit_are_another_cause():
    results = [
        refusal("bob", "bad leaf"),
        refusal("bob", "bad tag"),
        refusal("bob", "bad tag", "y"),
    ]
    assert len(summarise(*((2, result) for result in results)).causes) == 3


def test_causes_are_bounded_and_still_counted():
    summary = summarise(*((2, refusal("bob", "z" * n)) for n in range(1, MAX_CAUSES + 4)))
    assert (len(summary.causes), summary.ungrouped) == (MAX_CAUSES, 3)
    assert summary.failures == MAX_CAUSES + 3

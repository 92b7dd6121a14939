"""What must hold of correlation ids in every trace that has device work."""

from collections import Counter


def check_correlation(events):
    """Work follows its launch, and each id retires once, after all its work. Returns the ids."""
    launches, with_work, retired = {}, set(), Counter()
    for event in events:
        identity = event.get("correlation_id")
        if event["name"] == "retire":
            retired[event["fields"]["correlation_id"]] += 1
        elif event["kind"] == "entry" and identity:
            launches[identity] = event
        elif event["kind"] == "device" and identity:
            assert identity not in retired
            assert launches[identity]["time_ns"] <= event["fields"]["begin_ns"]
            with_work.add(identity)
    assert set(retired.values()) == {1} and with_work <= set(retired) <= set(launches)
    return set(retired)

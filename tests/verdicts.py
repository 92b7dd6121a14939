"""Running `validate`, and reading what it says."""

import json
import shutil

from harness import hetrace, record


class Verdict:
    def __init__(self, path="trace", *options):
        done = hetrace("validate", path, "--format", "json", *options, status=None)
        assert done.returncode in (0, 1), done.stderr
        self.document = json.loads(done.stdout)
        self.findings = self.document["findings"]
        self.errors = [f for f in self.findings if f["severity"] == "error"]
        assert (self.document["schema"], done.returncode) == (1, bool(self.errors))

    @property
    def rules(self):
        return sorted(finding["rule"] for finding in self.findings)

    @property
    def stood_down(self):
        return {entry["rule"]: entry["reason"] for entry in self.document["stood_down"]}

    def only(self, rule):
        (finding,) = (finding for finding in self.findings if finding["rule"] == rule)
        return finding


def verdict_on(*command, **keywords):
    """Records a program and judges it. The trace is not kept."""
    verdict = Verdict(record(*command, **keywords).path)
    shutil.rmtree("trace")
    return verdict

"""Reading what `advise` says."""

import json

from harness import hetrace


class Advice:
    def __init__(self, *options, path="trace"):
        self.document = json.loads(hetrace("advise", path, "--format", "json", *options).stdout)
        self.findings = self.document["findings"]
        self.rules = [finding["rule"] for finding in self.findings]
        self.stakes = {finding["rule"]: finding["stake_ns"] for finding in self.findings}
        self.stood_down = {each["rule"]: each["reason"] for each in self.document["stood_down"]}

    def __getitem__(self, rule):
        (finding,) = (finding for finding in self.findings if finding["rule"] == rule)
        return finding

    def details(self, rule):
        return "\n".join(detail["text"] for detail in self[rule]["details"])

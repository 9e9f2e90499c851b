"""Sums the JUnit reports under a folder into one line, after naming the skipped tests."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

counts: Counter[str] = Counter()
for report in sorted(Path(sys.argv[1]).rglob("test.xml")):
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        outcome = (
            "failed"
            if tags & {"failure", "error"}
            else "skipped"
            if "skipped" in tags
            else "passed"
        )
        counts[outcome] += 1
        if outcome != "passed":
            print(f"{outcome}: {case.get('classname')}.{case.get('name')}")
print(f"{counts['skipped']} skipped")
print(f"{counts['passed']} passed, {counts['failed']} failed")
sys.exit(counts["failed"] > 0 or counts["passed"] == 0)

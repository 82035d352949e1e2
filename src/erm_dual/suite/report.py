"""The outcomes of a run, as text, as plain data and as JUnit XML."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from erm_dual.suite.case import Outcome
from erm_dual.text import Printable
from erm_dual.validation.verdict import Verdict

_ELEMENTS = {"fail": "failure", "undecided": "error", "skipped": "skipped"}
#: What XML 1.0 cannot hold even as a reference, such as the escape that starts a colour code.
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True, repr=False)
class Report(Printable):
    """What a solver did on each case."""

    outcomes: dict[str, Outcome]  #: by the case's name
    tol: float

    @property
    def counts(self) -> dict[str, int]:
        found: Counter[str] = Counter(outcome.status for outcome in self.outcomes.values())
        return {status: found[status] for status in ("pass", *_ELEMENTS)}

    @property
    def verdict(self) -> Verdict:
        """A pass needs at least one case to pass, and all the others to be skipped."""
        counts = self.counts
        if counts["fail"]:
            return "fail"
        return "pass" if counts["pass"] and not counts["undecided"] else "undecided"

    @property
    def ok(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.ok  # so that `assert ed.suite.run(solver)` checks something

    @property
    def failures(self) -> dict[str, str]:
        """The reason, for each case that failed."""
        return {name: o.reason for name, o in self.outcomes.items() if o.status == "fail"}

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items() if count)
        idle = "; every case was skipped, which proves nothing" * self._is_all_skipped
        return f"{self.verdict} at tol={self.tol:g}: {len(self.outcomes)} cases, {counts}{idle}"

    @property
    def _is_all_skipped(self) -> bool:
        return self.counts["skipped"] == len(self.outcomes)

    def __str__(self) -> str:
        faults = (str(o) for o in self.outcomes.values() if o.status in ("fail", "undecided"))
        return "\n".join([*faults, self.summary])

    def as_dict(self) -> dict[str, Any]:
        cases = [
            {
                "name": name,
                "status": outcome.status,
                "reason": outcome.reason,
                "seconds": outcome.seconds,
                "suboptimality": None
                if outcome.result is None
                else list(outcome.result.suboptimality),
            }
            for name, outcome in self.outcomes.items()
        ]
        plain = {name: getattr(self, name) for name in ("verdict", "ok", "tol", "counts")}
        return plain | {"outcomes": cases}

    def junit(self) -> str:
        """An undecided case is an error. So is a run that skipped every case."""
        counts, root = self.counts, ElementTree.Element("testsuites")
        totals: dict[str, Any] = {
            "tests": len(self.outcomes) + self._is_all_skipped,
            "failures": counts["fail"],
            "errors": counts["undecided"] + self._is_all_skipped,
            "skipped": counts["skipped"],
            "time": f"{sum(outcome.seconds for outcome in self.outcomes.values()):.3f}",
        }
        suite = _add(root, "testsuite", name="erm-dual suite", **totals)
        for name, outcome in self.outcomes.items():
            group, seconds = f"erm_dual.suite.{outcome.case.loss}", f"{outcome.seconds:.3f}"
            test = _add(suite, "testcase", classname=group, name=name, time=seconds)
            if outcome.status != "pass":
                _add(test, _ELEMENTS[outcome.status], outcome.details, message=outcome.reason)
        if self._is_all_skipped:
            test = _add(suite, "testcase", classname="erm_dual.suite", name="some_case_ran")
            _add(test, "error", message=self.summary)
        ElementTree.indent(root)
        return f"<?xml version='1.0' encoding='utf-8'?>\n{ElementTree.tostring(root, 'unicode')}\n"


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", **attributes: Any
) -> ElementTree.Element:
    clean = {name: _NOT_XML.sub("\ufffd", str(value)) for name, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, clean)
    element.text = _NOT_XML.sub("\ufffd", text) or None
    return element

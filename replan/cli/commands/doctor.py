"""The command that says what is wrong with a machine or a setup."""

import structlog

from replan.cli.display.output import write, write_json
from replan.cli.options import AsJson
from replan.stack import checkup

_STYLES = {"ok": "green", "note": "yellow", "broken": "red"}


async def doctor(*, json: AsJson = False) -> int:
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # the findings say it all
    findings = []
    async for finding in checkup.findings():
        findings.append(finding)
        if not json:
            status = f"{finding.status:<7}", _STYLES[finding.status]
            write([[status, (f"{finding.name:<9} ", "bold"), f"{finding.found} ", (finding.advice or "", "cyan")]])
    is_broken = any(finding.status == "broken" for finding in findings)
    if json:
        write_json({"ok": not is_broken, "checks": [finding._asdict() for finding in findings]})
    return int(is_broken)

"""A refused session as a finding."""

from collections.abc import Iterator

from workbench.runtime.providers.releases import known_releases, load_release, release_for, version_numbers
from workbench.runtime.records.plan import Finding, Plan


def refusal_findings(plan: Plan) -> Iterator[Finding]:
    if not plan.session_fails or any(finding.code == "session_fails" for finding in plan.findings):
        return
    remedy, later = None, None
    if not _loads(plan, plan.target.ort):
        later = next((version for version in _later_releases(plan) if _loads(plan, version)), None)
        ceiling = release_for(plan.target).opsets[""]
        convert = f"convert the model to opset {ceiling} or lower, as `workbench fix` does"
        remedy = f"Upgrade to ORT {later}, or {convert}." if later else f"No known release loads it: {convert}."
    yield Finding(
        code="session_fails",
        severity="error",
        nodes=(),
        text=f"ORT {plan.target.ort} would refuse to create a session. {plan.session_fails}",
        remedy=remedy,
        fixed_in=later,
    )


def _later_releases(plan: Plan) -> list[str]:
    return [version for version in known_releases() if version_numbers(version) > version_numbers(plan.target.ort)]


def _loads(plan: Plan, version: str) -> bool:
    release = release_for(plan.target) if version == plan.target.ort else load_release(version)
    opsets = plan.model.opsets.items()
    return plan.model.ir_version <= release.ir_version and all(
        opset <= release.opsets.get(domain, opset) for domain, opset in opsets
    )

"""The official conformance scenarios and TypeScript client, against the real gateway."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.node import installed, needs_node

# docs/mcp.md gives the reasons.
DO_NOT_APPLY = re.compile(
    r"prompts-.*|completion-complete|logging-set-level|elicitation-.*|input-required-result-.*|server-sse-polling"
    r"|tools-call-(image|audio|embedded-resource|mixed-content|with-logging|sampling|elicitation)"
    r"|resources-(read-binary|subscribe|unsubscribe)|tasks-.*|sep-2640-skills-.*"
)
CHECKS_THAT_DO_NOT_APPLY = {
    "sep-2549-prompts-list-caching-hints",
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
}
IN_BOTH = """tools-list tools-call-simple-text tools-call-error tools-call-with-progress json-schema-2020-12
    resources-list resources-read-text resources-templates-read server-sse-multiple-streams dns-rebinding-protection"""
SUITES = {
    "2025-11-25": ("@modelcontextprotocol/conformance", "server-initialize ping"),
    "2026-07-28": (
        "conformance-next",
        """server-stateless caching sep-2164-resource-not-found http-header-validation
        http-custom-header-server-validation""",
    ),
}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    needs_node(22)
    return installed(Path(__file__).parent, tmp_path_factory.mktemp("node"))


@pytest.mark.parametrize("version", SUITES)
def test_every_scenario_that_applies_passes(scripts, system, tmp_path, version):
    package, its_own = SUITES[version]
    options = ["--url", f"{system.url()}/mcp", "--suite", "all", "--spec-version", version, "--output-dir", tmp_path]
    command = ["node", scripts / "node_modules" / package / "dist/index.js", "server", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    results = {
        name: json.loads(file.read_text("utf-8"))
        for file in tmp_path.glob("*/checks.json")
        if not DO_NOT_APPLY.fullmatch(name := re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1])
    }
    assert set(results) == {*IN_BOTH.split(), *its_own.split()}, done.stderr
    for name, checks in results.items():
        counted = [check for check in checks if check["id"] not in CHECKS_THAT_DO_NOT_APPLY]
        assert [check for check in counted if check["status"] in ("FAILURE", "WARNING")] == [], name
        assert any(check["status"] == "SUCCESS" for check in counted), name


def test_the_typescript_client_gets_results_failures_roots_and_cancellation(scripts, system):
    command = ["node", scripts / "typescript_client.js", system.url(), system.repos[1].as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
